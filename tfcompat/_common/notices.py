"""Warnings that are logged once."""

from __future__ import annotations

import logging

from tfcompat._common.state import Part, state


class Said(Part):
    """The warnings that have been logged."""

    def __init__(self) -> None:
        self.messages: set[str] = set()


def warn_once(message: str, about: str | None = None) -> None:
    """Log a warning, unless it, or one ``about`` the same, came since ``set_deterministic``."""
    said = state.of(Said).messages
    if (about or message) not in said:
        said.add(about or message)
        logging.getLogger("tfcompat").warning(message)
