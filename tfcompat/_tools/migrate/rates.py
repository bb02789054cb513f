"""Tell where an optimizer's ``lr=`` counted. 2.11 to 2.15 ignored it (tf#58831)."""

from __future__ import annotations

import re

import libcst as cst

from tfcompat._tools.migrate import known_names, old_arguments
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node, argument, is_plain

SWITCH = r"tfcompat\.enable_keras2_behavior"
#: For each way to an optimizer, the first line on which it ignored ``lr=``.
_FIRST_TO_IGNORE = (
    (r".*\.(python|legacy|optimizer_v2|\w+_v2)\.", None),
    (r".*\.experimental\.", "2.9"),
    (r"keras\.optimizers\.[A-Z]", "2.13"),
    (r"", "2.11"),
)


def was_ignored(script: Script, project: Project, call: Node) -> bool | None:
    """Whether the call's own release ignored ``lr=``. ``None`` if that cannot be told."""
    written = script.written(call.func)
    first = next(line for way, line in _FIRST_TO_IGNORE if re.match(way, written))
    if first is None or project.anywhere(_has_switch):
        return False
    lines, ignoring = project.lines_of(script, call), known_names.between(first, "2.15")
    return lines <= ignoring or (None if lines & ignoring else False)


def _has_switch(script: Script, project: Project) -> bool:
    return any(script.needs_keras3(call) is None for call in script.calls(SWITCH))


def is_removable(script: Script, project: Project, call: Node) -> bool:
    """Whether the call has an ``lr=`` that does nothing."""
    rate = argument(call, "lr")
    is_known = rate and script.is_call(call, old_arguments.OPTIMIZER)
    return bool(is_known and was_ignored(script, project, call) and is_plain(rate.value))


def may_wake(script: Script, project: Project) -> bool:
    """Whether ``enable_keras2_behavior`` could make a rate count that was ignored."""
    for call in script.all(cst.Call):
        is_optimizer = script.is_call(call, old_arguments.OPTIMIZER)
        may_pass = argument(call, "lr") or (is_optimizer and any(n.star == "**" for n in call.args))
        if may_pass and (is_optimizer or not script.callee(call)):
            if was_ignored(script, project, call) is not False:
                if not is_removable(script, project, call):
                    return True
    return False
