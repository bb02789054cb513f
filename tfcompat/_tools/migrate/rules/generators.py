"""``fit_generator`` and its kin, and ``workers=``. Keras 3 has neither."""

from __future__ import annotations

import functools
from typing import Iterator

from tfcompat._tools.migrate import edits, models
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, UnsafeError, method_of
from tfcompat._tools.migrate.tree import Node


def find(script: Script) -> Iterator[Finding]:
    for call in script.method_calls(*models.METHODS):
        if method_of(call).endswith("_generator") or models.has_workers(call):
            model = call.func.value
            may_be_model = models.is_model(script, model) is not False
            if may_be_model or models.is_compiled(script, model) or models.uses_other_keras(script):
                remedy = f"Keras 3 refuses this call. Use tfcompat.{models.function_for(call)}."
                yield edits.rewrite(script, call, remedy, functools.partial(_plan, script, call))


def _plan(script: Script, call: Node) -> list[Edit]:
    try:
        return list(models.as_ours_if_keras(script, call))
    except UnsafeError:
        if models.has_workers(call):
            raise
        return list(models.as_plain_method(script, call))
