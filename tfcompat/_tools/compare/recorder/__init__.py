"""Runs inside the user's script, and records its results for ``tfcompat compare``."""
