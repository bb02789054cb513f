"""Warnings that are logged once."""

from __future__ import annotations

import logging

from tfcompat._common.state import Part, state


class Said(Part):
    """The warnings that have been logged."""

    def __init__(self) -> None:
        self.messages: set[str] = set()


def warn_once(message: str) -> None:
    """Log a warning, unless it has been logged since the last ``set_deterministic``."""
    said = state.of(Said).messages
    if message not in said:
        said.add(message)
        logging.getLogger("tfcompat").warning(message)
