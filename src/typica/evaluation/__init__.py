"""Measure decoders against human text."""
