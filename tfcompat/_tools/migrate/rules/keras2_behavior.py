"""Call ``enable_keras2_behavior`` in each Keras 2 file that builds, compiles or loads a model.

The call changes nothing that a release still has, so there is no need to guess what the file uses.
"""

from __future__ import annotations

import functools
import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, models
from tfcompat._tools.migrate.edits import Addition, Edit, Finding
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

_CALL = "tfcompat.enable_keras2_behavior()"
_COMMENT = "# Newer Keras dropped behaviour that Keras 2 code relies on."
_PART_OF_MODEL = (
    r"tf\.keras\.(Input|Model|Sequential|models\.\w+|(layers|applications)\.(\w+\.)*[A-Z]\w+)"
    rf"|tfcompat\.load_model|{models.OPTIMIZER}"
)


def find(script: Script) -> Iterator[Finding]:
    if script.is_for_keras3 or script.calls(r"tfcompat\.enable_keras2_behavior"):
        return
    if script.keeps_keras2 or not models.has_tensorflow(script):
        return
    bases = [base.value for each in script.all(cst.ClassDef) for base in each.bases]
    uses = [base for base in bases if re.fullmatch(_PART_OF_MODEL, script.name(base))]
    uses += script.calls(_PART_OF_MODEL)
    uses += [call for call in script.method_calls("compile") if not script.callee(call)]
    first = min(uses, key=script.span, default=None)
    if first is not None and not script.is_ignored(first):
        message = f"Newer Keras dropped some of Keras 2's behaviour. {_CALL} brings it back."
        yield edits.rewrite(script, first, message, functools.partial(_plan, script, first))


def _plan(script: Script, first: Node) -> Iterator[Edit]:
    lines = ["", _COMMENT, _CALL]
    imports = [script.parent(a) for a, name in script.imports() if name.partition(".")[0] == "tf"]
    line = script.parent(imports[0]) if imports else None
    is_late = imports and all(any(script.ancestors(each, cst.FunctionDef)) for each in imports)
    if is_late and isinstance(line, cst.SimpleStatementLine):  # The call would import it earlier.
        place, margin = script.line_span(line)[1], edits.margin(script, line)
        newline = script.module.default_newline
        yield Addition(place, place, "".join(margin + each + newline for each in lines[1:]))
    else:
        yield edits.below_imports(script, script.span(first)[0], lines)
