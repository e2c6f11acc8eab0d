"""Logits to token ids: each rule's definition, and the kernels that are tested against it."""
