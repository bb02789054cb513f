"""Portable mode: the same initial weights, draws and arithmetic on every release."""
