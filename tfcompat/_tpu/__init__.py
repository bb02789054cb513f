"""Find a TPU and make first contact, without TensorFlow."""
