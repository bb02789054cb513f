"""Keras's ``load_model``, which opens little of what other releases saved."""

from __future__ import annotations

import functools
from typing import Iterator

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, arguments

_REMEDY = "Keras 3 cannot open most of what Keras 2 saved. Use tfcompat.load_model."
_PARAMETERS = ("filepath", "custom_objects", "compile")


def find(script: Script) -> Iterator[Finding]:
    for call in () if script.is_for_keras3 else script.calls(r"tf\.keras\.models\.load_model"):
        yield edits.rewrite(script, call, _REMEDY, functools.partial(_plan, script, call))


def _plan(script: Script, call: Node) -> Iterator[Edit]:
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
    if "safe_mode" not in given and _loads_its_own_lambdas(script):
        yield edits.after(script, call.args[-1], ", trust=True")


def _loads_its_own_lambdas(script: Script) -> bool:
    # A ``Lambda`` is stored as bytecode, which Keras 2 ran without asking.
    saves = script.method_calls("save") or script.calls(r".*\.(ModelCheckpoint|save_model)")
    return bool(saves and script.calls(r"tf\.keras\.layers\.Lambda"))
