"""``predict_proba``, which was another name for a ``Sequential``'s ``predict`` up to 2.5."""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate import edits, models
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script

_MESSAGE = "Keras has no predict_proba from 2.6 on. Use predict."


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in () if script.defines("predict_proba") else script.method_calls("predict_proba"):
        if models.is_likely_model(script, call.func.value):
            yield Finding(call, _MESSAGE, [edits.replace(script, call.func.attr, "predict")])
