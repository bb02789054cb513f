"""An optimizer's ``lr=``. 1.13 and standalone Keras 2.2 have no ``learning_rate=``."""

from __future__ import annotations

import functools
from typing import Iterator

from tfcompat._tools.migrate import edits, old_arguments, rates
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, argument

_REMEDY = "Keras ignores lr= from 2.11 on, and Keras 3 refuses it."
_CAVEAT = (
    "This release ignored lr=, and trained at the default rate. So lr= is removed. To train at "
    "the rate that it named, pass learning_rate=."
)
_IN_DOUBT = (
    "2.11 to 2.15 ignored lr=, and trained at the default rate. It stays as it is, and counts on "
    "Keras 3. Name the script's release with --from to keep the rate that was really used."
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in script.calls(old_arguments.OPTIMIZER):
        rate = argument(call, "lr")
        if rate is None:
            continue
        if rates.is_removable(script, project, call):
            removal = functools.partial(_without, script, call, rate)
            yield edits.rewrite(script, rate, _REMEDY, removal)._replace(caveat=_CAVEAT)
        elif rates.was_ignored(script, project, call) is False:
            plan = functools.partial(_plan, script, project, call, rate)
            yield edits.rewrite(script, rate, _REMEDY, plan)
        else:
            yield Finding(rate, _IN_DOUBT)


def _without(script: Script, call: Node, rate: Node) -> Iterator[Edit]:
    yield edits.remove_item(script, call.args, rate)


def _plan(script: Script, project: Project, call: Node, rate: Node) -> Iterator[Edit]:
    if argument(call, "learning_rate", 0) or any(each.star for each in call.args):
        raise UnsafeError("the rate may be given twice")
    if project.may_use("1.15"):
        yield edits.replace(script, rate.keyword, "learning_rate")
    else:
        yield from edits.as_first_positional(script, call, rate)
