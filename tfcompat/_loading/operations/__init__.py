"""Ops that a script applied to a model's tensors directly, which each generation saves its way."""
