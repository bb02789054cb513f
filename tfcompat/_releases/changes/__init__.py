"""The catalogue of changes between releases. ``docs/changes.md`` is made from it."""

from __future__ import annotations

from tfcompat._releases import LINES
from tfcompat._releases.changes import (
    draws,
    ground,
    keras3_building,
    keras3_layers,
    keras3_training,
    names,
    results,
    training,
)
from tfcompat._releases.changes.change import PRELUDE, Change

__all__ = ["CHANGES", "PRELUDE", "Change"]

_KERAS3 = (keras3_layers, keras3_training, keras3_building)
_ALL = [
    each for part in (names, draws, results, training, ground, *_KERAS3) for each in part.CHANGES
]
#: By name, from the oldest to the newest.
CHANGES = {each.name: each for each in sorted(_ALL, key=lambda each: LINES.index(each.release))}
