"""Find the cells behind the variables that watched code has captured.

A running frame shows only their values. Once it has ended, the garbage collector lists its cells.
"""

from __future__ import annotations

import gc
import types
from typing import Any, NamedTuple

from tfcompat._steps.guards import probes
from tfcompat._steps.guards.ledger import ReadLedger, place_of

#: Python's and AutoGraph's own.
_FIXED = ("__class__", "ag__")


class _Access(NamedTuple):
    frame: types.FrameType
    name: str
    #: What the variable held before it.
    value: Any
    is_write: bool
    is_whole: bool


class Closures:
    """Holds on to frames until the trace has ended."""

    def __init__(self) -> None:
        self._accesses: dict[Any, _Access] = {}
        self._makers: list[types.FrameType] = []

    def enter(self, frame: types.FrameType) -> None:
        """Note a frame, whose own variables are no settings."""
        if frame.f_code.co_cellvars:
            self._makers.append(frame)

    def note(
        self,
        frame: types.FrameType,
        name: str,
        value: object,
        is_write: bool = False,
        whole: bool = False,
    ) -> None:
        """Note a read or a write. Code that is read ``whole`` may be called very often."""
        if name in frame.f_code.co_freevars and name not in _FIXED:
            key = (id(frame.f_code), id(value)) if whole else id(frame), name, is_write
            self._accesses.setdefault(key, _Access(frame, name, value, is_write, whole))

    def named_values(self) -> list[tuple[str, Any]]:
        """What has been read so far."""
        return [(each.name, each.value) for each in self._accesses.values() if not each.is_write]

    def enter_into(self, ledger: ReadLedger) -> set[int]:
        """Add the accesses to the ledger. Returns the ``id``s of the step's own cells."""
        own = {id(cell) for frame in self._makers for cell in _cells(frame)[0]}
        for frame, name, value, is_write, is_whole in self._accesses.values():
            cell = _cells(frame)[1].get(name)
            if cell is None:  # A generator that has not ended.
                continue
            if is_write:
                place = place_of(probes.cell_value, None)
                ledger.of(cell).before.setdefault(place, value)
                ledger.of(cell).written.add(place)
            else:
                ledger.note(cell, probes.cell_value, None, value)
            if is_whole:
                ledger.use(probes.cell_value(cell, None))
        return own


def _cells(frame: types.FrameType) -> tuple[list[Any], dict[str, Any]]:
    """Those that a frame has made, and by name those that it has captured, which come last."""
    cells = [each for each in gc.get_referents(frame) if type(each).__name__ == "cell"]
    names = frame.f_code.co_freevars
    made = len(cells) - len(names)
    return (cells[:made], dict(zip(names, cells[made:]))) if made >= 0 else ([], {})
