"""Training, replicas, input, portable mode and checkpoints, the same for every release."""
