"""Next-token logits, behind a small protocol that hides where they come from."""
