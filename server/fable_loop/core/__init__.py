"""Definitions and decisions: no I/O, clock or global randomness."""
