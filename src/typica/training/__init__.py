"""One training loop, and the recipe for language models."""
