"""What is known about the tensors of one traced step, on all of its replicas."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfcompat._backend import graphs
from tfcompat._backend.protocols import Operation, Tensor
from tfcompat._engine.replicas.rows.layouts import WHOLE, Handle, Layout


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
        """Record the layout of a tensor that one replica has made."""
        if layout is WHOLE:
            self._entries.pop(id(tensor), None)
        else:
            shared = isinstance(layout, Handle)
            self._entries[id(tensor)] = _Entry(tensor, layout, None if shared else owner)

    def belongs_to_another(self, tensor: Tensor, owner: object) -> bool:
        """Whether a tensor holds another replica's part."""
        entry = self._entries.get(id(tensor))
        return entry is not None and entry.owner not in (None, owner)

    def give_up(self, what: str, op: Operation | None) -> None:
        """Note that the step must run whole."""
        self.obstacle = self.obstacle or Obstacle(what, op)
