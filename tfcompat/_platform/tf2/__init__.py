"""TensorFlow 2.x: eager execution and ``tf.function``."""
