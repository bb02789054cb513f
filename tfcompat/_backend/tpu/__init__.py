"""TensorFlow's side of a TPU: its chips, its resolver, and files under a remote one."""
