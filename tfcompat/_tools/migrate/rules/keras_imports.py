"""Imports of standalone Keras and of inner modules become those of ``tensorflow.keras``.

Only there does Keras 3 keep the backend's functions and ``preprocessing``.
"""

from __future__ import annotations

import functools
import itertools
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, keras_names, spelling
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, imported_as_written, module_of
from tfcompat._tools.migrate.tree import Node

_REMEDY = "Import this from the public modules of tensorflow.keras, which every release has."
_MODULES = ("backend", "callbacks", "layers", "losses", "models", "optimizers", "utils")


def find(script: Script) -> Iterator[Finding]:
    for statement in script.all(cst.Import, cst.ImportFrom):
        if any(_new_path(script, statement, path) for path in _paths(statement)):
            plan = functools.partial(_plan, script, statement)
            yield edits.rewrite(script, statement, _REMEDY, plan)


def _paths(statement: Node) -> list[str]:
    """All that is imported. ``import a.b`` fails without ``b``, though it binds only ``a``."""
    if isinstance(statement, cst.Import):
        return [alias.evaluated_name for alias in statement.names]
    return [path for _, _, path in imported_as_written(statement)] or [module_of(statement)]


def _new_path(script: Script, statement: Node, path: str) -> str | None:
    """``None`` if it is to stay."""
    arrival = keras_names.arrival(path)
    if script.public(path) == keras_names.short(path) or (arrival and not script.may_use(arrival)):
        return None
    if keras_names.has_moved(path) and script.has_fallback(statement):
        return None
    return keras_names.importable(script.public(path))


def _plan(script: Script, statement: Node) -> Iterator[Edit]:
    old = _paths(statement)
    new = [_new_path(script, statement, path) or path for path in old]
    if isinstance(statement.names, cst.ImportStar):
        yield edits.replace(script, statement.module, new[0])
        return
    modules = {path.rpartition(".")[0] for path in new}
    keeps_names = list(map(_leaf, old)) == list(map(_leaf, new))
    if isinstance(statement, cst.ImportFrom) and len(modules) == 1 and keeps_names:
        yield edits.replace(script, statement.module, modules.pop())
        return

    parts = []
    for (alias, bound, written), was, path in zip(imported_as_written(statement), old, new):
        if isinstance(statement, cst.Import):
            path = keras_names.importable(script.public(written))
            if not _new_path(script, statement, was) or "." not in path:
                parts.append(("", path if bound == path else script.text(alias)))
                continue
        module, _, leaf = path.rpartition(".")
        if not alias.asname and leaf != bound and _may_rename(script, alias, path):
            yield from (edits.replace(script, use, leaf) for use in script.reads_of(alias))
            bound = leaf
            if (leaf, script.public(path)) in spelling.imports_at(script, statement):
                continue  # It is imported already.
        parts.append((module, leaf if leaf == bound else f"{leaf} as {bound}"))
    lines = [
        f"from {module} " * bool(module) + f"import {', '.join(name for _, name in names)}"
        for module, names in itertools.groupby(dict.fromkeys(parts), lambda part: part[0])
    ]
    if lines:
        yield edits.with_lines(script, statement, lines)
    else:
        yield from edits.remove(script, [statement])


def _leaf(path: str) -> str:
    return path.rpartition(".")[2]


def _may_rename(script: Script, alias: Node, path: str) -> bool:
    """Whether a module such as ``np_utils`` can take its public name without hiding another."""
    uses, leaf = script.reads_of(alias), _leaf(path)
    places = [script.parent(alias), *uses]
    meanings = {script.public(each) for at in places for each in script.meanings_at(at, leaf)}
    is_plain = all(isinstance(use, cst.Name) and len(script.targets(use)) == 1 for use in uses)
    return leaf in _MODULES and is_plain and meanings <= {script.public(path)}
