"""Keras 3, in any of its versions."""
