"""``fit_generator`` and its kin, and ``workers=``. Keras 3 has neither."""

from __future__ import annotations

import functools
from typing import Iterator

from tfcompat._migrate import edits, models
from tfcompat._migrate.edits import Edit, Finding
from tfcompat._migrate.script import Script, UnsafeError, method_of
from tfcompat._migrate.tree import Node

_OF_THE_WORKERS = {"workers", "use_multiprocessing", "max_queue_size"}


def find(script: Script) -> Iterator[Finding]:
    for call in script.method_calls(*models.METHODS):
        keywords = {each.keyword.value for each in call.args if each.keyword}
        if method_of(call).endswith("_generator") or keywords & _OF_THE_WORKERS:
            is_model = models.is_model(script, call.func.value)
            if is_model is not False or models.uses_other_keras(script):
                remedy = f"Keras 3 refuses this call. Use tfcompat.{models.function_for(call)}."
                plan = functools.partial(_plan, script, call, is_model)
                yield edits.rewrite(script, call, remedy, plan)


def _plan(script: Script, call: Node, is_model: bool | None) -> Iterator[Edit]:
    if not is_model:
        if models.uses_other_keras(script):
            raise UnsafeError("tfcompat needs a model of tf.keras; import Keras from tensorflow")
        uses = script.uses(call.func.value)
        is_compiled = any(method_of(script.call_on(use)) == "compile" for use in uses)
        if not (_has_keras(script) and (is_compiled or method_of(call).endswith("_generator"))):
            raise UnsafeError("it cannot be told whether this is a model of tf.keras")
    yield from models.as_ours(script, call)


def _has_keras(script: Script) -> bool:
    names = [name for _, name in script.imports()]
    return any(name.startswith("tf.keras") for name in names) or bool(script.calls(r"tf\.keras.*"))
