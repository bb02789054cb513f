"""Keras 2 with ``train_step``: TensorFlow 2.2 to 2.15, and ``tf_keras``."""
