"""`compare` for infilling."""
