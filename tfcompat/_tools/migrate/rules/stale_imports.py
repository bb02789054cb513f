"""Imports that nothing uses, perhaps after a rewrite, and that fail on the newest release."""

from __future__ import annotations

import functools
import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, first_generation, keras_names, removed, resolvers
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.rules import addons
from tfcompat._tools.migrate.scopes import imported
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node

_REMEDY = "The newest release lacks this. Remove the unused import."


def find(script: Script, project: Project) -> Iterator[Finding]:
    for statement in script.all(cst.Import, cst.ImportFrom):
        stale = [
            alias
            for alias, path in imported(statement)
            if isinstance(alias, cst.ImportAlias)
            and not script.uses(alias)
            and (_fails(path) or addons.is_needless(script, project, alias))
        ]
        if stale and not script.has_fallback(statement):
            plan = functools.partial(_plan, script, statement, stale)
            yield edits.rewrite(script, statement, _REMEDY, plan)


def _fails(path: str) -> bool:
    is_of_tpus = re.fullmatch(resolvers.OF_CONTRIB, keras_names.short(path))
    return bool(is_of_tpus) or removed.is_gone(path) or first_generation.has_left(path)


def _plan(script: Script, statement: Node, stale: list[Node]) -> Iterator[Edit]:
    if any(map(script.is_exported, stale)):
        raise UnsafeError("another file may take the name from this one")
    if list(statement.names) == stale:
        yield from edits.remove(script, [statement])
        return
    kept = next(at for at, alias in enumerate(statement.names) if alias not in stale)
    yield Edit(script.span(statement.names[0])[0], script.span(statement.names[kept])[0], "")
    later = [alias for alias in statement.names[kept:] if alias in stale]
    yield from (edits.remove_item(script, statement.names, alias) for alias in later)
