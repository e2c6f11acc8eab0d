"""Find the settings under which a model writes most like a human text."""
