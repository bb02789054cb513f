"""Keras 3's ``load_model`` opens little of what Keras 2 saved. Keras 2 keeps its own."""

from __future__ import annotations

import functools
import re
from typing import Iterator

from tfcompat._tools.migrate import edits, keras3_only
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, arguments

_REMEDY = "Keras 3 cannot open most of what Keras 2 saved. Use tfcompat.load_model there."
_PARAMETERS = ("filepath", "custom_objects", "compile")


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in script.calls(r"tf\.keras\.models\.load_model"):
        plan = functools.partial(
            keras3_only.expression, script, call, _as_ours(script, project, call)
        )
        yield edits.rewrite(script, call, _REMEDY, plan)


def _as_ours(script: Script, project: Project, call: Node) -> Iterator[Edit]:
    given = arguments(call, _PARAMETERS)
    if not given:
        raise UnsafeError("its arguments cannot be told apart; pass them by name")
    for name in given.keys() - {*_PARAMETERS, "safe_mode"}:
        raise UnsafeError(f"tfcompat.load_model has no {name}=")
    yield edits.replace(script, call.func, "tfcompat.load_model")
    for name, argument in given.items():
        if name == "safe_mode":
            trust = {"False": "True", "True": "False"}.get(script.text(argument.value))
            if trust is None:
                raise UnsafeError("safe_mode= is neither True nor False")
            yield edits.replace(script, argument, f"trust={trust}")
        elif name == "filepath" and argument.keyword:
            yield edits.replace(script, argument.keyword, "path")
        elif name != "filepath" and not argument.keyword:
            yield edits.before(script, argument, f"{name}=")
    # A ``Lambda`` is stored as bytecode, which Keras 2 ran unasked, except in ``.keras`` files.
    was_safe = "filepath" in given and re.search(
        r"\.keras['\"]", script.text(given["filepath"].value)
    )
    if "safe_mode" not in given and not was_safe and project.is_nearby(r"\bLambda\("):
        yield edits.after(script, call.args[-1], ", trust=True")
