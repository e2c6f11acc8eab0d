"""What every CPU kernel is built from: cached compilation, vector registers and a team of threads."""
