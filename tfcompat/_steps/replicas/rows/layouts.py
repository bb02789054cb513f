"""How a replica's tensor relates to the one that a single device would have computed."""

from __future__ import annotations

import enum
from dataclasses import dataclass, replace
from typing import Union

from tfcompat._platform.protocols import Operation, Tensor


class Spread(enum.Enum):
    """Layouts in which each replica's tensor has the shape of the true one."""

    WHOLE = "each replica has the true value"
    SUM = "the true value is the sum of the replicas' values"
    COUNT = "a sum whose terms are in proportion to the replicas' rows"
    MEAN = "the true value is the mean of the replicas' values, weighted by their rows"
    ALL = "true if it is true on all replicas"
    ANY = "true if it is true on any replica"
    FIRST = "each replica has drawn its own value, and the first one's counts"
    ZERO = "a replica's number, which on one device is zero"


WHOLE, SUM, COUNT, MEAN, FIRST = Spread.WHOLE, Spread.SUM, Spread.COUNT, Spread.MEAN, Spread.FIRST


@dataclass(frozen=True)
class Extent:
    """An axis that the replicas share: ``blocks`` runs of the rows, each ``per_row`` long.

    Two batches that are concatenated make two blocks. Time steps that are folded into the rows make
    several places per row, or ``None`` if the graph does not know how many.
    """

    blocks: int = 1
    per_row: int | None = 1
    #: The name of a mask. Only the places that it picks are there, however many on each replica.
    mask: str | None = None

    def lines_up_with(self, other: Extent) -> bool:
        """Whether two such axes of one true length have the same places on each replica."""
        same_length = self.mask is None or self.per_row == other.per_row
        return (self.blocks, self.mask) == (other.blocks, other.mask) and same_length

    def times(self, factor: int | None) -> Extent:
        """With so many places for each one."""
        known = self.per_row is not None and factor is not None
        return replace(self, per_row=self.per_row * factor if known else None)  # type: ignore[operator]


@dataclass(frozen=True)
class Rows:
    """The replicas have different parts of one axis."""

    axis: int = 0
    extent: Extent = Extent()
    #: If set, the tensor still has all of the axis in this layout, and is cut when it is used.
    uncut: Spread | None = None

    def at(self, axis: int) -> Rows:
        """A replica's part of the same rows, on another axis."""
        return Rows(axis, self.extent)


#: A number in a shape: known, the length of a shared axis, or unknown but equal on all replicas.
Size = Union[int, Extent, None]


@dataclass(frozen=True)
class Sizes:
    """An integer or a vector of them, some of which measure a replica's part of an axis."""

    values: tuple[Size, ...]


@dataclass(frozen=True, eq=False)
class Picks:
    """What ``tf.where(mask)`` returns: positions that count from the replica's first row."""

    mask: Tensor
    #: The axis of the mask, and the axis that its picks make.
    source: Extent
    extent: Extent


@dataclass(frozen=True)
class Items:
    """A list of tensors, such as an RNN's time steps, each with one layout. ``None`` if empty."""

    each: Layout | None


@dataclass(eq=False)
class Handle:
    """A variable or another resource. Each replica is taken to have a copy of its own."""

    #: What it holds. A metric's variable holds a ``SUM``, and an empty array ``None``.
    holds: Layout | None = WHOLE
    #: The number of the first replica that has written to it.
    writer: int | None = None


@dataclass(frozen=True, eq=False)
class Unknown:
    """Nothing is known. If the step needs this value, it cannot be split."""

    cause: Operation | None
    #: It serves only gradients or checks, so it is no reason to give a loop the whole batch.
    auxiliary: bool = False


Layout = Union[Spread, Rows, Sizes, Picks, Items, Handle, Unknown]


def is_whole(layout: object) -> bool:
    """Whether an op that knows nothing of replicas can take such a tensor as it is."""
    if isinstance(layout, Items):
        return layout.each in (None, WHOLE)
    return layout is WHOLE or (isinstance(layout, Handle) and layout.holds is WHOLE)


def serves_as(layout: Layout, wanted: Layout) -> bool:
    """Whether a tensor can stand for one of the wanted layout, with no conversion."""
    if isinstance(wanted, Rows):
        same_axis = isinstance(layout, Rows) and layout.axis == wanted.axis and not layout.uncut
        return same_axis and layout.extent.lines_up_with(wanted.extent)  # type: ignore[union-attr]
    if wanted is WHOLE:
        return is_whole(layout) or (isinstance(layout, Rows) and layout.uncut is WHOLE)
    return layout == wanted or (layout, wanted) in ((COUNT, SUM), (WHOLE, MEAN), (WHOLE, FIRST))


def common(one: Layout | None, other: Layout | None) -> Layout | None:
    """The layout of a value that comes from either of two places, as after a branch."""
    if one is None or other is None or one == other:
        return other if one is None else one
    if isinstance(one, Unknown) or isinstance(other, Unknown):
        return one if isinstance(one, Unknown) else other
    if isinstance(one, Items) and isinstance(other, Items):
        each = common(one.each, other.each)
        return each if isinstance(each, Unknown) else Items(each)
    if isinstance(one, Rows) and isinstance(other, Rows) and not other.uncut:
        if serves_as(one, other):
            return other if one.extent.per_row is None else one
    if serves_as(one, other) or serves_as(other, one):
        return other if serves_as(one, other) else one
    return Unknown(None)


class CannotSplit(Exception):
    """A value is needed that the replicas cannot put together."""

    def __init__(self, cause: Operation | None = None) -> None:
        super().__init__()
        self.cause = cause
