"""``predict_classes`` and ``predict_proba``, which ``Sequential`` lost in 2.6."""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate import classifiers, edits
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script, method_of

_MESSAGE = "Keras has no {} from 2.6 on. Use predict."


def find(script: Script) -> Iterator[Finding]:
    for call in classifiers.calls(script):
        message = _MESSAGE.format(method_of(call))
        changes = [edits.replace(script, call.func.attr, "predict")]
        has_several = classifiers.has_several_outputs(script, call.func.value)
        if method_of(call) == "predict_proba":
            yield Finding(call, message, changes)
        elif has_several:
            yield Finding(call, message, [*changes, edits.after(script, call, ".argmax(axis=-1)")])
        elif has_several is False:
            changes += [edits.after(script, call, ' > 0.5).astype("int32")')]
            yield Finding(call, message, [edits.before(script, call, "("), *changes])
