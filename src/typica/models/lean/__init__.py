"""A forward pass in Numba for the commonest architectures on a CPU: one call runs every layer."""
