"""What Python, NumPy and h5py have dropped since. Each patch waits for its library."""
