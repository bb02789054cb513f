"""A syntax tree, and where each of its nodes stands in the user's text."""

from __future__ import annotations

import bisect
import itertools
from typing import Any, Iterator, Sequence

import libcst as cst

from tfcompat._tools.migrate.documents import lines_of
from tfcompat._tools.migrate.layout import Layout
from tfcompat._tools.migrate.layout import Node as Node

#: Joins a notebook's cells into one module, so that names carry across them.
CELL_BREAK = "# A cell ends here (4f0c9a1e).\n"


class Tree:
    """``python`` is what is parsed. It has the lines of ``source``, with any magics masked."""

    def __init__(self, source: str, python: str) -> None:
        self.source, self.module = source, cst.parse_module(python)
        self._layout = Layout(self.module)
        self.lines, printed = lines_of(source), lines_of("".join(self._layout.tokens))
        self._starts = [0, *itertools.accumulate(map(len, self.lines))]
        self._printed_starts = [0, *itertools.accumulate(map(len, printed))]
        self._is_mirrored = self._starts == self._printed_starts
        #: For each type, the nodes in the order of the text, and their starts.
        self._ordered: dict[tuple[type, ...], tuple[list[Node], list[int]]] = {}
        self._cell_ends = [at for at, line in enumerate(self.lines) if line == CELL_BREAK]
        #: For each line that the tree does not mirror, how much of its start that concerns.
        self._masked = {
            at: _masked_width(*pair)
            for at, pair in enumerate(zip(self.lines, printed))
            if pair[0] != pair[1]
        }

    def all(self, *types: type, within: Node = None) -> list[Node]:
        """The nodes of these types, in the order of the text."""
        if within is None:
            return self._in_order(types)[0]
        found = self._starting_in(types, *self.span(within))
        return [node for node in found if self.holds(within, node)]

    def _in_order(self, types: tuple[type, ...]) -> tuple[list[Node], list[int]]:
        if types not in self._ordered:
            nodes = [node for kind in types for node in self._layout.by_type[kind]]
            nodes.sort(key=self.span)
            self._ordered[types] = nodes, [self.span(node)[0] for node in nodes]
        return self._ordered[types]

    def _starting_in(self, types: tuple[type, ...], start: int, end: int) -> list[Node]:
        nodes, starts = self._in_order(types)
        return nodes[bisect.bisect_left(starts, start) : bisect.bisect_left(starts, end)]

    def comments_in(self, start: int, end: int) -> list[str]:
        """Those that begin within a span."""
        return [each.value for each in self._starting_in((cst.Comment,), start, end)]

    def is_masked(self, start: int, end: int) -> bool:
        """Whether the span reaches into text that the tree does not mirror."""
        lines = range(self._line_at(start), self._line_at(end) + 1)
        return any(
            start < self._starts[at] + self._masked[at] and end > self._starts[at]
            for at in lines
            if self._masked.get(at)
        )

    def parent(self, node: Node) -> Node:
        """``None`` for the module."""
        return self._layout.parents.get(id(node))

    def ancestors(self, node: Node, *types: type) -> Iterator[Node]:
        """From the inside out; with ``types``, only those."""
        parents = self._layout.parents
        node = parents.get(id(node))
        while node is not None:
            if not types or type(node) in types:
                yield node
            node = parents[id(node)]

    def holds(self, outer: Node, node: Node) -> bool:
        """Whether ``node`` is ``outer``, or a part of it."""
        return node is outer or any(each is outer for each in self.ancestors(node))

    def statement(self, node: Node, block: Node) -> Node:
        """The statement of ``block`` that holds the node, if any."""
        return next((n for n in [node, *self.ancestors(node)] if self.parent(n) is block), None)

    def block(self, node: Node) -> Node:
        """The innermost list of statements around it."""
        return next(self.ancestors(node, cst.IndentedBlock, cst.SimpleStatementSuite, cst.Module))

    def span(self, node: Node) -> tuple[int, int]:
        """Its start and end in ``source``, without parentheses around it."""
        span = self._layout.spans[id(node)]
        return span if self._is_mirrored else (self._in_source(span[0]), self._in_source(span[1]))

    def _in_source(self, printed: int) -> int:
        line = min(bisect.bisect(self._printed_starts, printed) - 1, len(self.lines))
        limit = self._starts[min(line + 1, len(self.lines))]
        return min(self._starts[line] + printed - self._printed_starts[line], limit)

    def _line_at(self, offset: int) -> int:
        return min(bisect.bisect(self._starts, offset), len(self.lines)) - 1

    def line_span(self, node: Node) -> tuple[int, int]:
        """From the start of its first line, decorators included, to the start of the next."""
        start = self.span(next(iter(getattr(node, "decorators", ())), node))[0]
        last = self._line_at(max(start, self.span(node)[1] - 1))
        return self._starts[self._line_at(start)], self._starts[last + 1]

    def place(self, offset: int) -> tuple[int, int, int]:
        """The index of the cell, and the line and the column within it, which count from 1."""
        line = self._line_at(offset)
        cell = bisect.bisect_left(self._cell_ends, line)
        above = self._cell_ends[cell - 1] if cell else -1
        return cell, line - above, offset - self._starts[line] + 1

    def text(self, node: Node) -> str:
        """As the user wrote it."""
        return self.source[slice(*self.span(node))]

    def in_one_cell(self, first: Node, last: Node) -> bool:
        """Tell whether the nodes stand in one cell, as they always do in a script."""
        return self.place(self.span(first)[0])[0] == self.place(self.span(last)[0])[0]


def _masked_width(line: str, parsed: str) -> int:
    """How much of a line's start is not as it was parsed. All of it, if its columns have moved."""
    ours, theirs = line.rstrip("\r\n"), parsed.rstrip("\r\n")
    if len(ours) != len(theirs):
        return len(line)
    return max((at for at, (a, b) in enumerate(zip(ours, theirs), 1) if a != b), default=0)


def arguments(call: Node, names: Sequence[str]) -> dict[str, Node] | None:
    """Each ``Arg`` by name, given the positional ones' names. ``None`` if that cannot be told."""
    found = {}
    for index, argument in enumerate(call.args):
        if argument.star or (argument.keyword is None and index >= len(names)):
            return None
        found[argument.keyword.value if argument.keyword else names[index]] = argument
    return found


def argument(call: Node, name: str, position: int | None = None) -> Node:
    """The ``Arg`` that is given by that name, or at that position. ``None`` if there is none."""
    for index, each in enumerate(call.args):
        if each.keyword.value == name if each.keyword else index == position and not each.star:
            return each
    return None


def value_of(call: Node, name: str, position: int | None = None) -> Node:
    """The expression of that ``argument``."""
    return getattr(argument(call, name, position), "value", None)


def root_of(node: Node) -> Node:
    """The ``a`` of ``a.b[0].c``."""
    while isinstance(node, (cst.Attribute, cst.Subscript)):
        node = node.value
    return node


def literal(node: Node) -> Any:
    """The value of a plain string or number, else ``None``."""
    is_literal = isinstance(node, (cst.SimpleString, cst.Integer, cst.Float))
    return node.evaluated_value if is_literal else None


def is_none(node: Node) -> bool:
    """Whether it spells ``None``."""
    return isinstance(node, cst.Name) and node.value == "None"


def is_plain(node: Node) -> bool:
    """Whether evaluating it calls nothing, so that it may be moved, repeated or left out."""
    return not isinstance(node, (cst.Call, cst.Await, cst.Yield, cst.NamedExpr)) and all(
        map(is_plain, node.children)
    )
