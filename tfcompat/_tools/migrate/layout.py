"""Where each node of a syntax tree stands in the text, and which node holds it.

LibCST's metadata tells the same in a walk for each, at a tenth of the speed. This listens while
LibCST prints the tree once.
"""

from __future__ import annotations

import collections
from typing import Any

import libcst as cst
from libcst._nodes.internal import CodegenState

#: LibCST's nodes are told apart by ``isinstance`` where it matters.
Node = Any


class Layout(CodegenState):
    """The spans are offsets into the printed code, without parentheses and space around.

    Nodes are looked up by their ``id``, since their own hash is a function in Python.
    """

    def __init__(self, module: cst.Module) -> None:
        super().__init__(module.default_indent, module.default_newline)
        self.spans: dict[int, tuple[int, int]] = {}
        self.parents: dict[int, Node] = {}
        self.by_type: dict[type, list[Node]] = collections.defaultdict(list)
        self._offset = 0
        #: The nodes that are being printed, with their starts.
        self._open: list[tuple[Node, int]] = [(None, 0)]
        #: The starts of their own syntax, between any nodes that stand for its two ends.
        self._marked: list[tuple[Node, int, Node]] = []
        module._codegen(self)

    def add_indent_tokens(self) -> None:
        self.add_token("".join(self.indent_tokens))

    def add_token(self, value: str) -> None:
        self.tokens.append(value)
        self._offset += len(value)

    def before_codegen(self, node: Node) -> None:
        self.parents[id(node)] = self._open[-1][0]
        self.by_type[type(node)].append(node)
        self._open.append((node, self._offset))

    def after_codegen(self, node: Node) -> None:
        self.spans.setdefault(id(node), (self._open.pop()[1], self._offset))

    def record_syntactic_position(
        self, node: Node, *, start_node: Node = None, end_node: Node = None
    ) -> Any:
        """LibCST prints the node's own syntax in a ``with`` on the result."""
        self._marked.append((start_node, self._offset, end_node))
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        first, start, last = self._marked.pop()
        start = start if first is None else self.spans[id(first)][0]
        end = self._offset if last is None else self.spans[id(last)][1]
        self.spans[id(self._open[-1][0])] = start, end
