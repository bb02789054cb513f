"""Named in the ``tfcompat`` script of an editable install."""

from tfcompat._tools.cli import main

__all__ = ["main"]
