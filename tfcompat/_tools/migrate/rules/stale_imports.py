"""Imports that are unused, perhaps after a rewrite, and that fail on other releases."""

from __future__ import annotations

import functools
import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, keras_names, removed
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, imported_as_written
from tfcompat._tools.migrate.tree import Node

_REPLACED = (
    r"tf\.contrib(\.(tpu|distribute|cluster_resolver)\b.*)?|tf\.(random\.)?set(_random)?_seed"
    r"|tf\..*\.(TPUClusterResolver|TPUStrategy|initialize_tpu_system)|(tfdeterminism|fwd9m)\b.*"
    r"|tf\.keras\.models\.load_model"
)


def find(script: Script) -> Iterator[Finding]:
    for statement in script.all(cst.Import, cst.ImportFrom):
        stale = [
            alias
            for alias, _, written in imported_as_written(statement)
            if _may_fail(script, statement, written) and not script.is_used(alias)
        ]
        if stale:
            plan = functools.partial(_plan, script, statement, stale)
            yield edits.rewrite(script, statement, "Remove this unused import.", plan)


def _may_fail(script: Script, statement: Node, written: str) -> bool:
    name = script.public(written)
    if re.fullmatch(_REPLACED, name):
        return bool(script.calls(r"tfcompat\..+"))
    if script.has_fallback(statement) or script.keeps_keras2:
        return False
    if written.partition(".")[0] == "tensorflow_addons":  # Importing it registers its layers.
        return (
            not script.calls(r".*\.(load_model|model_from_json)") and "Addons>" not in script.source
        )
    is_gone = name.startswith("tf.keras.") and removed.remedy_for(name)
    return bool(is_gone or keras_names.arrival(written))


def _plan(script: Script, statement: Node, stale: list[Node]) -> Iterator[Edit]:
    """One name at a time; the next pass takes the next."""
    if list(statement.names) == stale:
        yield from edits.remove(script, [statement])
    else:
        yield edits.remove_item(script, statement.names, stale[0])
