"""Find and choose TPUs, GPUs, clusters and strategies."""
