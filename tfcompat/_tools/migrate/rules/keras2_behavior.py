"""Call ``enable_keras2_behavior`` in a script that needs it, below a comment that says why."""

from __future__ import annotations

import functools
import textwrap
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, models
from tfcompat._tools.migrate.edits import Addition, Edit, Finding
from tfcompat._tools.migrate.needs import NEEDS
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

_CALL = "tfcompat.enable_keras2_behavior()"


def find(script: Script) -> Iterator[Finding]:
    if script.is_for_keras3 or script.calls(r"tfcompat\.enable_keras2_behavior"):
        return
    if script.keeps_keras2 or not models.has_tensorflow(script):
        return
    first_uses = {}
    for need, uses in NEEDS.items():
        found = [node for node in uses(script) if not script.is_ignored(node)]
        if found:
            first_uses[need] = min(found, key=script.span)
    plan = functools.partial(_plan, script, first_uses)
    for need, node in first_uses.items():
        yield edits.rewrite(
            script, node, f"Newer Keras dropped {need}. {_CALL} brings it back.", plan
        )


def _plan(script: Script, first_uses: dict[str, Node]) -> Iterator[Edit]:
    why = textwrap.wrap(f"Newer Keras dropped what this file uses: {'; '.join(first_uses)}.", 77)
    lines = ["", *(f"# {line}" for line in why), _CALL]
    first_use = min(script.span(node)[0] for node in first_uses.values())
    imports = [script.parent(a) for a, name in script.imports() if name.partition(".")[0] == "tf"]
    line = script.parent(imports[0]) if imports else None
    is_late = imports and all(any(script.ancestors(each, cst.FunctionDef)) for each in imports)
    if is_late and isinstance(line, cst.SimpleStatementLine):  # The call would import it earlier.
        place, margin = script.line_span(line)[1], edits.margin(script, line)
        newline = script.module.default_newline
        yield Addition(place, place, "".join(margin + each + newline for each in lines[1:]))
    else:
        yield edits.below_imports(script, first_use, lines)
