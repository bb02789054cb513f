"""A metric's ``reset_states``. Its new name came with 2.5, so older releases keep the old one."""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate import edits, models
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script

_MESSAGE = "Keras 3 knows a metric's reset_states as reset_state."


def find(script: Script) -> Iterator[Finding]:
    for call in script.method_calls("reset_states"):
        if script.may_use("2.5") and models.is_metric(script, call.func.value):
            yield Finding(call, _MESSAGE, [edits.replace(script, call.func.attr, "reset_state")])
