"""Write code that only Keras 3 runs, and leave the old code for the releases before it."""

from __future__ import annotations

from typing import Iterable, Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, spelling
from tfcompat._tools.migrate.edits import Addition, Edit
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

#: A conditional expression needs no parentheses in these.
_ROOMY = (cst.Assign, cst.Expr, cst.Return, cst.Arg, cst.Element)


def test_at(script: Script, node: Node) -> tuple[str, list[Edit]]:
    """An expression that is true with Keras 3, and any import for it."""
    name, imports = spelling.spelled(script, node, "tensorflow")
    return f'hasattr({name}.keras, "ops")', imports


def expression(script: Script, node: Node, changes: Iterable[Edit]) -> Iterator[Edit]:
    """Put a copy of an expression before it, which has the changes."""
    changes = list(changes)
    test, imports = test_at(script, node)
    yield from [*imports, *(each for each in changes if isinstance(each, Addition))]
    inner = [each for each in changes if not isinstance(each, Addition)]
    new = edits.applied(script.source, inner, *script.span(node))
    choice = f"{new} if {test} else {script.text(node)}"
    has_room = node.lpar or isinstance(script.parent(node), _ROOMY)
    yield edits.replace(script, node, choice if has_room else f"({choice})")
