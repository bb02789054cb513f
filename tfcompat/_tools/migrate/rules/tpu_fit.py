"""Plain ``fit`` in a script that has us set a TPU up.

It trains on the CPU on 1.13, and makes other updates than one device on 1.14 and on Keras 3.
"""

from __future__ import annotations

import functools
from typing import Iterator

from tfcompat._tools.migrate import edits, models
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import literal

_REMEDY = "On a TPU, plain fit trains wrongly on some releases. Use tfcompat.fit_dataset."


def find(script: Script) -> Iterator[Finding]:
    for call in script.method_calls("fit") if _asks_for_a_tpu(script) else ():
        model = call.func.value
        is_likely = models.is_model(script, model) or models.is_compiled(script, model)
        if is_likely and not models.has_workers(call):
            plan = functools.partial(models.as_ours_if_keras, script, call)
            yield edits.rewrite(script, call, _REMEDY, plan)


def _asks_for_a_tpu(script: Script) -> bool:
    choices = script.calls(r"tfcompat\.(get_strategy|strategy_scope)")
    devices = [literal(each.value) for call in choices for each in call.args]
    return "tpu" in devices or bool(script.calls(r"tfcompat\.connect_tpu"))
