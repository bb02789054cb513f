"""What is known about the tensors of one traced step, on all of its replicas."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfcompat._platform import graphs
from tfcompat._platform.protocols import Operation, Tensor
from tfcompat._steps.replicas.rows.layouts import WHOLE, Handle, Layout


class _Entry(NamedTuple):
    #: Held so that its ``id`` stays its own.
    tensor: Tensor
    layout: Layout
    owner: object


class Obstacle(NamedTuple):
    """Why a step, or a part of it, cannot be split."""

    what: str
    #: An op that was made there, which knows the user's line.
    op: Operation | None


class Ledger:
    """The replicas take turns, so it needs no lock."""

    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        #: The first reason to run the step whole. The trace goes on, and is then dropped.
        self.obstacle: Obstacle | None = None
        #: The first op after which every replica takes all rows through some of the weights.
        self.repeated_from: Operation | None = None
        #: A branch, a loop or a call takes rows of a whole table by indices that are whole too.
        self.has_nested_lookup_without_rows = False
        #: In branches and loops, the ops that were made while we looked away.
        self.unfollowed: set[Any] = set()
        #: There also: the tensors whose layout is given, or is that of another tensor.
        self.given: dict[int, tuple[Tensor, Any]] = {}
        #: The ops that stand for a summary which only the first replica writes.
        self.silenced: set[Any] = set()

    def layout_of(self, tensor: Tensor) -> Layout:
        """A tensor that does not stem from the batch is the same on all replicas."""
        entry = self._entries.get(id(tensor))
        if entry is None and graphs.is_resource(tensor):
            entry = self._entries[id(tensor)] = _Entry(tensor, Handle(), None)
        return WHOLE if entry is None else entry.layout

    def note(self, tensor: Tensor, layout: Layout, owner: object) -> None:
        """Record a tensor's layout, and the replica that alone may use it, if there is one."""
        if layout is WHOLE and owner is None:
            self._entries.pop(id(tensor), None)
        else:
            self._entries[id(tensor)] = _Entry(tensor, layout, owner)

    def owner_of(self, tensor: Tensor) -> object:
        """The replica from whose rows or weights a tensor is computed."""
        entry = self._entries.get(id(tensor))
        return entry and entry.owner

    def give_up(self, what: str, op: Operation | None) -> None:
        """Note that the step must run whole."""
        self.obstacle = self.obstacle or Obstacle(what, op)
