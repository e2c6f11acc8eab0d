"""Users' files to texts."""
