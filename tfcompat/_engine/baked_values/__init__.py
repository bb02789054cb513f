"""A step is traced again when a Python value that it read while it was traced has changed."""
