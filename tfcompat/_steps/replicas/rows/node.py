"""What a rule is told about an op, and what it answers."""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple, Optional, Sequence

from tfcompat._platform import graphs
from tfcompat._platform.protocols import Operation, Tensor
from tfcompat._platform.tf import dims
from tfcompat._steps.replicas.rows.layouts import WHOLE, Layout, Rows, is_whole


class Plan(NamedTuple):
    """How one op runs on the replicas."""

    #: The layout that each input must be given first; ``None`` to take it as it is.
    inputs: Sequence[Layout | None]
    #: The layout of each output. The last one stands for all that follow.
    outputs: Sequence[Layout]

    def output(self, index: int) -> Layout:
        """The layout of one output."""
        return self.outputs[min(index, len(self.outputs) - 1)]


class Node:
    """An op that is about to be made, or one in a branch or a loop."""

    def __init__(
        self,
        kind: str,
        inputs: Sequence[Tensor],
        attributes: Callable[[], Mapping[str, Any]],
        layout_of: Callable[[Tensor], Layout],
    ) -> None:
        self.kind, self.inputs, self.layout_of = kind, list(inputs), layout_of
        self._attributes = attributes
        self.layouts: list[Any] = [layout_of(each) for each in self.inputs]

    @classmethod
    def of(cls, op: Operation, layout_of: Callable[[Tensor], Layout]) -> Node:
        """An op that exists."""
        return cls(op.type, op.inputs, lambda: graphs.attributes_of(op), layout_of)

    def attribute(self, name: str) -> Any:
        """An ``AttrValue``, which is empty if this release's op has no such attribute."""
        return self._attributes().get(name, graphs.NO_ATTRIBUTE)

    def rank(self, index: int) -> int | None:
        """The rank of an input, if the graph knows it."""
        shape = dims(self.inputs[index])
        return None if shape is None else len(shape)

    def constant(self, index: int) -> list[Any] | None:
        """The flat value of an input that is the same constant on all replicas."""
        if not is_whole(self.layouts[index]):
            return None
        value = graphs.static_value(self.inputs[index])
        return None if value is None else list(value.ravel().tolist())

    def axes(self, given: Sequence[int] | None, of: int = 0, more: int = 0) -> list[int] | None:
        """Axes of an input that has gained ``more``, counted from the front."""
        rank = self.rank(of)
        if given is None or (rank is None and min(given, default=0) < 0):
            return None
        return [axis if axis >= 0 else axis + (rank or 0) + more for axis in given]

    def rows(self, index: int = 0) -> Rows | None:
        """A replica's part of an input that is split by rows."""
        layout = self.layouts[index]
        return layout.at(layout.axis) if isinstance(layout, Rows) else None

    def plan(self, given: Mapping[int, Layout | None], *outputs: Layout) -> Plan:
        """These inputs in these layouts, and all others whole."""
        return Plan([given.get(at, WHOLE) for at in range(len(self.inputs))], outputs)

    def as_it_is(self, *outputs: Layout) -> Plan:
        """Plan to convert no input."""
        return Plan([None] * len(self.inputs), outputs)

    def along(self, rows: Rows, axes: Mapping[int, int], *outputs: Layout) -> Plan | None:
        """Each input in ``axes`` has the rows on that axis, and is cut if it is whole."""
        given = {index: rows.at(axis) for index, axis in axes.items()}
        for index, wanted in given.items():
            own = self.rows(index)
            fits = own and own.axis == wanted.axis and own.extent.lines_up_with(wanted.extent)
            if rows.extent.mask is not None and not fits:
                return None  # Nothing else can be cut where the mask has cut.
        return self.plan(given, *outputs)


#: ``None`` means that the op needs all of its inputs whole.
Rule = Callable[[Node], Optional[Plan]]


def table(*rows: tuple[Rule, str]) -> Mapping[str, Rule]:
    """Rules by the types of op that follow them."""
    return {kind: rule for rule, kinds in rows for kind in kinds.split()}
