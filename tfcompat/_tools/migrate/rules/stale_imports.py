"""Imports that a rewrite has left unused, and that fail on other releases."""

from __future__ import annotations

import functools
import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, imported
from tfcompat._tools.migrate.tree import Node

_REPLACED = (
    r"tf\.contrib(\.(tpu|distribute|cluster_resolver)\b.*)?|tf\.(random\.)?set(_random)?_seed"
    r"|tf\..*\.(TPUClusterResolver|TPUStrategy|initialize_tpu_system)|(tfdeterminism|fwd9m)\b.*"
)


def find(script: Script) -> Iterator[Finding]:
    if not script.calls(r"tfcompat\..+"):
        return
    for statement in script.all(cst.Import, cst.ImportFrom):
        stale = [
            alias
            for alias, _, name in imported(statement)
            if re.fullmatch(_REPLACED, name) and not script.is_used(alias)
        ]
        if stale:
            plan = functools.partial(_plan, script, statement, stale)
            yield edits.rewrite(script, statement, "Remove this unused import.", plan)


def _plan(script: Script, statement: Node, stale: list[Node]) -> Iterator[Edit]:
    """One name at a time; the next pass takes the next."""
    names = list(statement.names)
    if names == stale:
        yield from edits.remove(script, [statement])
        return
    index = names.index(stale[0])
    if index:
        yield Edit(script.span(names[index - 1])[1], script.span(names[index])[1], "")
    else:
        yield Edit(script.span(names[0])[0], script.span(names[1])[0], "")
