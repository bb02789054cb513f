"""Source code in a form that the AutoGraph of 1.x can parse."""

from __future__ import annotations

import ast
import textwrap
from typing import Any, Callable

from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.tf2.source import parseable, unparse

patches = Patches(Span.TRACE)


@patches.wrap(
    "tensorflow.python.autograph.pyct.inspect_utils:getimmediatesource",
    reason="AutoGraph fails on backslash continuations, lambdas and type annotations.",
    when="sessions and keras_knows_strategies",
    link="https://github.com/tensorflow/tensorflow/issues/35765",
)
@patches.wrap(
    "tensorflow.python.autograph.pyct.parser:tf_inspect.getsource",
    reason="The same, where 1.13 reads the source.",
    when="not keras_knows_strategies",
    link="https://github.com/tensorflow/tensorflow/issues/35765",
)
def _unannotated(get_source: Callable[[Any], str], function: object) -> str:
    """Give a function's source as ``parseable`` does, and without type annotations."""
    source = parseable(get_source, function)
    try:
        tree = ast.parse(textwrap.dedent(source))
    except SyntaxError:
        return source
    before = ast.dump(tree)
    _Unannotate().visit(tree)
    return source if ast.dump(tree) == before else unparse(tree).lstrip()


class _Unannotate(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.Assign([node.target], node.value) if node.value else ast.Pass()

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return node  # Its annotations may be a named tuple's fields.
