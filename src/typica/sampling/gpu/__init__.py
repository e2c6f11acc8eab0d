"""Truncation and drawing in Triton. Its modules import Triton, so they are loaded only once a tensor needs them."""
