"""Where each node of a syntax tree stands in the text, and which node holds it.

LibCST's metadata tells the same in a walk for each, at a tenth of the speed. This listens while
LibCST prints the tree once.
"""

from __future__ import annotations

import collections
import contextlib
from typing import Any, Iterator

import libcst as cst
from libcst._nodes.internal import CodegenState

#: LibCST's nodes are told apart by ``isinstance`` where it matters.
Node = Any


class Layout(CodegenState):
    """The spans are offsets into the printed code, without parentheses and space around."""

    def __init__(self, module: cst.Module) -> None:
        super().__init__(module.default_indent, module.default_newline)
        self.spans: dict[Node, tuple[int, int]] = {}
        self.parents: dict[Node, Node] = {}
        self.by_type: dict[type, list[Node]] = collections.defaultdict(list)
        self._offset = 0
        self._open: list[tuple[Node, int]] = [(None, 0)]
        module._codegen(self)

    def add_indent_tokens(self) -> None:
        for token in self.indent_tokens:
            self.add_token(token)

    def add_token(self, value: str) -> None:
        self.tokens.append(value)
        self._offset += len(value)

    def before_codegen(self, node: Node) -> None:
        self.parents[node] = self._open[-1][0]
        self.by_type[type(node)].append(node)
        self._open.append((node, self._offset))

    def after_codegen(self, node: Node) -> None:
        self.spans.setdefault(node, (self._open.pop()[1], self._offset))

    @contextlib.contextmanager
    def record_syntactic_position(
        self, node: Node, *, start_node: Node = None, end_node: Node = None
    ) -> Iterator[None]:
        start = self._offset
        yield
        start = start if start_node is None else self.spans[start_node][0]
        self.spans[node] = start, self._offset if end_node is None else self.spans[end_node][1]
