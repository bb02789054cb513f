"""Run a script on several releases, and find where they part. Needs no NumPy."""
