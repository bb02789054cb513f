"""A strategy's ``experimental_run_v2``, which 2.2 renamed to ``run``."""

from __future__ import annotations

import functools
from typing import Iterator

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, is_plain

_OLD = "experimental_run_v2"


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in script.method_calls(_OLD):
        plan = functools.partial(_plan, script, project, call.func)
        yield edits.rewrite(script, call, f"From 2.2 on, {_OLD} is called run.", plan)


def _plan(script: Script, project: Project, method: Node) -> Iterator[Edit]:
    if project.may_use("2.2"):
        yield edits.replace(script, method.attr, "run")
    elif is_plain(method.value) and not method.value.lpar:
        strategy = script.text(method.value)
        yield edits.replace(
            script, method, f'(getattr({strategy}, "run", None) or {strategy}.{_OLD})'
        )
    else:
        raise UnsafeError("the strategy is not a plain variable")
