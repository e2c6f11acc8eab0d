"""Infilling with any causal model, untrained."""
