"""Translation, a token at a time or a whole sentence at once."""
