"""Strategies as other engines' settings."""
