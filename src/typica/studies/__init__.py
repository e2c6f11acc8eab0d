"""Human ratings of a run: blind tasks, the answers to them, and what those show."""
