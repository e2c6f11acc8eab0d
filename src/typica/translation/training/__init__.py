"""From two files of sentences to a translator."""
