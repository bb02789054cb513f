"""Build and cache a pinned environment for a release. Nothing here imports TensorFlow."""
