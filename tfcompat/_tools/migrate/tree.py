"""A syntax tree, and where each of its nodes stands in the user's text."""

from __future__ import annotations

import collections
import itertools
from typing import Any, Iterator, Sequence

import libcst as cst
from libcst import metadata

from tfcompat._tools.migrate.documents import lines_of

#: LibCST's nodes are told apart by ``isinstance`` where it matters.
Node = Any
#: Joins a notebook's cells into one module, so that names carry across them.
CELL_BREAK = "# A cell ends here (4f0c9a1e).\n"


class Tree:
    """``python`` is what is parsed. It has the lines of ``source``, with any magics masked."""

    def __init__(self, source: str, python: str) -> None:
        wrapper = metadata.MetadataWrapper(cst.parse_module(python), unsafe_skip_copy=True)
        self.source, self.module, self._wrapper = source, wrapper.module, wrapper
        self._places = wrapper.resolve(metadata.PositionProvider)
        self._parents = wrapper.resolve(metadata.ParentNodeProvider)
        self.lines = lines_of(source)
        self._starts = [0, *itertools.accumulate(map(len, self.lines))]
        self._by_type: dict[type, list[Node]] = collections.defaultdict(list)
        for node in self._places:
            self._by_type[type(node)].append(node)
        #: What no edit may reach into: comments, and text that the tree does not mirror.
        self.protected = [self.span(comment) for comment in self.all(cst.Comment)]
        for start, line, parsed in zip(self._starts, self.lines, lines_of(self.module.code)):
            masked = _masked_width(line, parsed)
            if masked:
                self.protected.append((start, start + masked))

    def all(self, *types: type, within: Node = None) -> list[Node]:
        """The nodes of these types, in the order of the text."""
        nodes = [node for kind in types for node in self._by_type[kind]]
        return sorted((n for n in nodes if not within or self.holds(within, n)), key=self.span)

    def parent(self, node: Node) -> Node:
        """``None`` for the module."""
        return self._parents.get(node)

    def ancestors(self, node: Node, *types: type) -> Iterator[Node]:
        """From the inside out; with ``types``, only those."""
        node = self.parent(node)
        while node is not None:
            if not types or isinstance(node, types):
                yield node
            node = self.parent(node)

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
        place = self._places[node]
        return self._offset(place.start), self._offset(place.end)

    def _offset(self, position: metadata.CodePosition) -> int:
        line = min(position.line, len(self._starts))
        limit = self._starts[min(line, len(self.lines))]
        return min(self._starts[line - 1] + position.column, limit)

    def line_span(self, node: Node) -> tuple[int, int]:
        """From the start of its first line, decorators included, to the start of the next."""
        first = self._places[next(iter(getattr(node, "decorators", ())), node)].start.line
        last = min(self._places[node].end.line, len(self.lines))
        return self._starts[first - 1], self._starts[last]

    def text(self, node: Node) -> str:
        """As the user wrote it."""
        return self.source[slice(*self.span(node))]

    def in_one_cell(self, first: Node, last: Node) -> bool:
        """Tell whether the nodes stand in one cell, as they always do in a script."""
        return CELL_BREAK not in self.source[self.span(first)[0] : self.span(last)[1]]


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
