"""Import each part of Keras by a path that Keras 3 has.

Where no path means the same on the script's own release, the old import stays for that release.
"""

from __future__ import annotations

import functools
import itertools
from typing import Iterator, Sequence

import libcst as cst

from tfcompat._tools.migrate import additions, edits, keras3_only, keras_names, private, removed
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.scopes import bound_name, imported
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node

_REMEDY = "Import this from a public module that Keras 3 has."
_TWO_WAYS = "Keras 3 needs another import for this than the releases before it."


def find(script: Script, project: Project) -> Iterator[Finding]:
    runs: list[list[Node]] = []
    for statement in script.all(cst.Import, cst.ImportFrom):
        old = [path for _, path in imported(statement)]
        if script.needs_keras3(statement) is not None or script.is_ignored(statement):
            continue
        new = [_path_for(script, project, *part) or "" for part in imported(statement)]
        if not all(new):
            line = script.parent(statement)
            if runs and _is_next(script, script.parent(runs[-1][-1]), line):
                runs[-1].append(statement)
            else:
                runs.append([statement])
        elif new != old:
            plan = functools.partial(_in_place, script, statement, new)
            yield edits.rewrite(script, statement, _REMEDY, plan)
    for run in runs:
        yield edits.rewrite(script, run[0], _TWO_WAYS, functools.partial(_both_ways, script, run))


def _path_for(script: Script, project: Project, alias: Node, path: str) -> str | None:
    """What the part may import instead, on all releases. ``None`` if there is no such path."""
    if not keras_names.is_of_keras(path):
        return path
    if script.has_fallback(alias):
        if path.startswith("tensorflow.keras") or _may_fail(script, alias, path):
            return path
        if not project.lines <= keras_names.lines_with(path):  # It may have failed, and must still.
            return path if project.path_for(path) == path else None
    if _binds_package(script, alias) and path.startswith("keras"):
        package = project.path_for("keras")
        return package if package != "keras" else project.path_for(path)
    return project.path_for(path)


def _may_fail(script: Script, alias: Node, path: str) -> bool:
    """Whether Keras 3 lacks it, and the script is ready for that."""
    is_stale = path.startswith(private.IN_TENSORFLOW)
    return script.has_fallback(alias) and removed.is_gone(path) and not is_stale


def _binds_package(script: Script, alias: Node) -> bool:
    """Whether it is an ``import a.b``, which binds ``a``."""
    return isinstance(script.parent(alias), cst.Import) and not alias.asname


def _is_next(script: Script, last: Node, line: Node) -> bool:
    is_adjacent = last is line or script.line_span(last)[1] == script.line_span(line)[0]
    return is_adjacent and script.parent(last) is script.parent(line)


def _in_place(script: Script, statement: Node, paths: list[str]) -> Iterator[Edit]:
    modules = {path.rpartition(".")[0] for path in paths}
    names = [path.rpartition(".")[2] for path in paths]
    if isinstance(statement.names, cst.ImportStar):
        yield edits.replace(script, statement.module, paths[0])
    elif (
        hasattr(statement, "module")
        and len(modules) == 1
        and "" not in modules
        and names == [alias.evaluated_name for alias in statement.names]
    ):
        yield edits.replace(script, statement.module, modules.pop())
    else:
        parts = zip(statement.names, paths)
        yield edits.with_lines(script, statement, _statements(script, list(parts)))


def _both_ways(script: Script, run: Sequence[Node]) -> Iterator[Edit]:
    lines = list(dict.fromkeys(map(script.parent, run)))
    statements = [statement for line in lines for statement in line.body]
    if type(lines[0]) is not cst.SimpleStatementLine or additions.must_come_first(statements[0]):
        raise UnsafeError("the import shares its line")
    test, imports = keras3_only.test_at(script, run[0])
    new = [text for statement in statements for text in _for_keras3(script, statement)]
    indent, margin = script.module.default_indent, edits.margin(script, lines[0])
    head = [f"if {test}:  # Keras 3", *(indent + text for text in new or ["pass"]), "else:"]
    enclosing = edits.enclose(script, lines, (script.module.default_newline + margin).join(head))
    start, end = script.line_span(lines[0])[0], script.line_span(lines[-1])[1]
    yield from imports
    yield Edit(start, end, edits.applied(script.source, enclosing, start, end))


def _for_keras3(script: Script, statement: Node) -> list[str]:
    """What Keras 3 lacks is left out. Each use of that is reported, or has its own rewrite."""
    if not isinstance(statement, (cst.Import, cst.ImportFrom)) or not any(
        keras_names.is_of_keras(path) for _, path in imported(statement)
    ):
        return [script.text(statement)]
    parts = []
    for alias, path in imported(statement):
        if not keras_names.is_of_keras(path):
            parts.append((alias, path))
        elif _binds_package(script, alias):
            parts.append((alias, keras_names.home(bound_name(alias))))
        elif removed.works(keras_names.home(path)) or _may_fail(script, alias, path):
            parts.append((alias, keras_names.home(path)))
        elif removed.works(path):
            parts.append((alias, path))
    return _statements(script, parts)


def _statements(script: Script, parts: Sequence[tuple[Node, str]]) -> list[str]:
    """Import each path under the name that its part binds now."""
    pairs = []
    for alias, path in parts:
        module, _, leaf = path.rpartition(".")
        if isinstance(alias, cst.ImportStar):
            pairs.append((path, "*"))
        elif _binds_package(script, alias) and keras_names.is_within(path, bound_name(alias)):
            pairs.append(("", path))
        elif not keras_names.is_of_keras(path) and isinstance(script.parent(alias), cst.Import):
            pairs.append(("", script.text(alias)))
        else:
            pairs.append((module, leaf + f" as {bound_name(alias)}" * (leaf != bound_name(alias))))
    return [
        f"from {module} " * bool(module) + f"import {', '.join(name for _, name in names)}"
        for module, names in itertools.groupby(dict.fromkeys(pairs), lambda pair: pair[0])
    ]
