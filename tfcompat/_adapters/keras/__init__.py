"""The generations of ``tf.keras``."""
