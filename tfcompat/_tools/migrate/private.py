"""The private packages through which scripts reach Keras."""

#: From 2.6 on this is a stale copy of Keras, which the newest release still imports.
IN_TENSORFLOW = "tensorflow.python.keras"
#: Keras 2.13 and Keras 3 have other things under the same paths in it.
IN_KERAS = "keras.src"
