"""Trace a step into a program, keep it while it holds, and run it on replicas."""
