"""Every kind of input, read as batches of NumPy arrays."""
