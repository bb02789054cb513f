"""TPUs: connecting to one, reaching local files from one, and 1.13's converted models."""
