"""The public functions. They hold the meaning, and import TensorFlow only when called."""
