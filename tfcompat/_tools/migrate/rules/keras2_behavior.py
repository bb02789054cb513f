"""Call ``enable_keras2_behavior`` in each file that builds, compiles or loads a model.

The call changes nothing that a release still has, so there is no need to guess what the file uses.
"""

from __future__ import annotations

import functools
import re
from typing import Callable, Iterator

import libcst as cst

from tfcompat._tools.migrate import additions, edits, keras3_only, keras_names, rates, removed
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

_CALL = "tfcompat.enable_keras2_behavior()"
_COMMENT = "# Newer Keras dropped behaviour that Keras 2 code relies on."
_MESSAGE = f"Newer Keras dropped some of Keras 2's behaviour. {_CALL} brings it back."
_PART_OF_MODEL = (
    r"tf\.keras\.(Input|Model|Sequential|models\.\w+|(layers|applications)\.(\w+\.)*[A-Z]\w+)"
    r"|tfcompat\.load_model|tf\.(keras\.)?optimizers\.(legacy\.)?[A-Z]\w+"
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    names = [*(path for _, path in script.imports()), *map(script.written, script.references())]
    if script.calls(rates.SWITCH) or not any(map(additions.is_tensorflow, names)):
        return
    bases = [base.value for each in script.all(cst.ClassDef) for base in each.bases]
    uses = [base for base in bases if re.fullmatch(_PART_OF_MODEL, script.name(base))]
    uses += script.calls(_PART_OF_MODEL)
    uses += [call for call in script.method_calls("compile") if not script.callee(call)]
    uses += [node for node in script.references() if removed.BROUGHT_BACK.match(script.name(node))]
    uses += [part for part, path in script.imports() if _takes_replaced_name(part, path)]
    first = min(uses, key=script.span, default=None)
    if first is not None:
        yield edits.rewrite(
            script, first, _MESSAGE, functools.partial(_plan, script, project, first)
        )


def _takes_replaced_name(part: Node, path: str) -> bool:
    """Whether an import must come after the call, to get what that puts in place."""
    name = keras_names.public(path)
    if isinstance(part, cst.ImportStar):
        return name in ("tf.keras.backend", "tf.keras.optimizers.legacy")
    return bool(removed.BROUGHT_BACK.match(name))


def _plan(script: Script, project: Project, first: Node) -> Iterator[Edit]:
    neighbour, add = _place(script, first)
    lines = [_COMMENT, _CALL]
    if project.anywhere(rates.may_wake):
        test, imports = keras3_only.test_at(script, neighbour)
        lines[1:] = [f"if {test}:  # Keras 3", script.module.default_indent + _CALL]
        yield from imports
    yield add(lines)


def _place(script: Script, first: Node) -> tuple[Node, Callable[[list[str]], Edit]]:
    """The statement that the call will stand beside, and how to put lines there."""
    if isinstance(first, (cst.ImportAlias, cst.ImportStar)):
        return script.parent(first), functools.partial(
            additions.above, script, script.parent(first)
        )
    start = script.span(first)[0]
    imports = [script.parent(n) for n, path in script.imports() if additions.is_tensorflow(path)]
    if imports and not additions.has_tensorflow_at_top(script, start):
        line = script.parent(imports[0])  # At the top, the call would import TensorFlow earlier.
        if isinstance(line, cst.SimpleStatementLine) and not script.holds(line, first):
            return line.trailing_whitespace, functools.partial(additions.below, script, line)
    neighbour = additions.after_imports(script, start)
    return neighbour, lambda lines: additions.below_imports(script, start, ["", *lines])
