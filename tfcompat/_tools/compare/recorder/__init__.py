"""Runs inside the user's script, and records its training for ``tfcompat compare``."""
