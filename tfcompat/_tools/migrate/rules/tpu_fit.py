"""Plain ``fit`` in a project that uses a TPU.

It trains on the CPU on 1.13, and makes other updates than one device on 1.14 and on Keras 3.
"""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate import fitting, models, resolvers
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in script.method_calls("fit") if project.anywhere(resolvers.uses_tpu) else ():
        if models.is_likely_model(script, call.func.value) and not fitting.has_workers(call):
            yield fitting.on_tpu(script, project, call)
