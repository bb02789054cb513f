"""Read the arguments of ``setup()`` without running the file."""

from __future__ import annotations

import ast
import collections
import warnings
from typing import Iterator


class Arguments:
    """The texts that a ``setup.py`` spells out. What it computes is not seen."""

    def __init__(self, source: str) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of its escape sequences.
            tree = ast.parse(source.encode("utf-8", "replace"))
        #: What is given to a variable, to a keyword or to a key of a dict.
        self._values: dict[str | None, list[ast.expr]] = collections.defaultdict(list)
        for node in ast.walk(tree):
            for name, value in _bindings(node):
                self._values[name].append(value)

    def strings(self, name: str) -> list[str]:
        """Each line that the argument may hold."""
        found, seen, waiting = [], {name}, list(self._values[name])
        for node in waiting:
            if isinstance(node, ast.Name) and node.id not in seen:
                seen.add(node.id)
                waiting += self._values[node.id]
            found += (_text(node) or "").splitlines()
            waiting += _parts(node)
        return found


def _bindings(node: ast.AST) -> Iterator[tuple[str | None, ast.expr]]:
    if isinstance(node, ast.keyword):
        yield node.arg, node.value
    elif isinstance(node, ast.Dict):
        yield from zip(map(_text, node.keys), node.values)
    elif isinstance(node, (ast.Assign, ast.AugAssign, ast.AnnAssign)) and node.value:
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            holder = target.value if isinstance(target, ast.Subscript) else target
            yield getattr(holder, "id", None), node.value
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr in ("append", "extend") and node.args:
            yield getattr(node.func.value, "id", None), node.args[0]


def _parts(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, (ast.List, ast.Tuple, ast.Set)):
        return node.elts
    if isinstance(node, ast.Dict):
        return node.values
    if isinstance(node, ast.Starred):
        return [node.value]
    if isinstance(node, ast.IfExp):
        return [node.body, node.orelse]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        # A text that is added to is no whole requirement.
        return [] if _text(node.left) or _text(node.right) else [node.left, node.right]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return [node.func.value] if node.func.attr in ("split", "splitlines", "strip") else []
    return []


def _text(node: ast.expr | None) -> str | None:
    value = vars(node).get("value", vars(node).get("s")) if node else None  # "s" on Python 3.7.
    return value if isinstance(value, str) else None
