"""Tracing one step on every replica, for ``run_replica`` and the training loop alike."""
