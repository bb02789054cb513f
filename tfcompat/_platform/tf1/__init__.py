"""TensorFlow 1.x: graphs, placeholders and sessions."""
