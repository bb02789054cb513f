"""The patches that undo what TensorFlow and Keras changed, each by its name in the catalogue.

They name Keras's inner modules by the path ``tensorflow.python.keras``, which by then leads to the
Keras that runs, whichever package that is in.
"""
