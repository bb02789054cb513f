"""A metric's ``reset_states``. Its new name came with 2.5, so older releases keep the old one."""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

_MESSAGE = "Keras 3 knows a metric's reset_states as reset_state."


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in script.method_calls("reset_states"):
        if project.may_use("2.5") and _is_metric(script, call.func.value):
            yield Finding(call, _MESSAGE, [edits.replace(script, call.func.attr, "reset_state")])


def _is_metric(script: Script, node: Node) -> bool:
    """Whether it is always one of Keras's own."""

    def tell() -> bool:
        return all(script.is_call(n, r"tf\.(keras\.)?metrics\.\w+") for n in script.values(node))

    return script.remembered(("is metric", script.variable(node) or node), tell)
