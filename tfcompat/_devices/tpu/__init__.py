"""Find a TPU, and what would keep it from working, before TensorFlow tries and hangs."""
