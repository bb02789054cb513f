"""Portable mode, once in Keras and once in NumPy alone."""
