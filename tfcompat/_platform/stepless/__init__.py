"""The Keras of TensorFlow 2.0 and 2.1, which has no ``train_step``. 1.x builds on it."""
