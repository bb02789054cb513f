"""Plain ``fit`` on several replicas, which Keras 3 gets wrong."""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate import models
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script

_MESSAGE = (
    "Under a MirroredStrategy, Keras 3's fit fails on a short batch, and on 2.16 and 2.17 it makes "
    "wrong updates. Use tfcompat.fit_dataset, which makes those of one device."
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in script.method_calls("fit", "fit_generator") if project.anywhere(_mirrors) else ():
        model = call.func.value
        is_other = models.is_model(script, model) is False or script.callee(call)
        if models.is_compiled(script, model) or not is_other:
            yield Finding(call, _MESSAGE)


def _mirrors(script: Script, project: Project) -> bool:
    return bool(script.calls(r"tf\..*MirroredStrategy"))
