"""Checkpoints that open on every release. ``docs/checkpoints.md`` defines the format."""
