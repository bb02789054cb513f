"""The catalogue of changes between releases. ``docs/changes.md`` is made from it."""

from __future__ import annotations

from tfcompat._releases import LINES
from tfcompat._releases.changes import draws, ground, names, results, training
from tfcompat._releases.changes.change import PRELUDE, Change

__all__ = ["CHANGES", "PRELUDE", "Change"]

_ALL = [each for part in (names, draws, results, training, ground) for each in part.CHANGES]
#: By name, from the oldest to the newest.
CHANGES = {each.name: each for each in sorted(_ALL, key=lambda each: LINES.index(each.release))}
