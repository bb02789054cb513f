"""A TPU without the chip: TensorFlow's real TPU code, on CPU devices."""
