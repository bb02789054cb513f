"""Names of files that Keras 3 refuses."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import models
from tfcompat._tools.migrate.script import Script, method_of
from tfcompat._tools.migrate.tree import Node, argument, literal, value_of

_MODEL_FILES = (".keras", ".h5", ".hdf5")


def weight_files(script: Script) -> Iterator[Node]:
    """Keras 3 writes weights only to ``.weights.h5``, and reads no TensorFlow checkpoints."""
    for method, endings in (("save_weights", (".weights.h5",)), ("load_weights", _MODEL_FILES)):
        for call in script.method_calls(method):
            if not _ending(script, value_of(call, "filepath", 0)).endswith(endings):
                yield call
    for call in script.calls(r"tf\.keras\.callbacks\.ModelCheckpoint"):
        only_weights, period = value_of(call, "save_weights_only", 4), value_of(call, "period")
        wanted = (
            ".weights.h5" if only_weights and script.text(only_weights) != "False" else ".keras"
        )
        if not _ending(script, value_of(call, "filepath", 0)).endswith(wanted):
            yield call
        elif period and literal(period) != 1:
            yield period


def folders(script: Script) -> Iterator[Node]:
    """``model.save`` with a path that is not known to name a file."""
    methods = [
        c for c in script.method_calls("save") if models.is_likely_model(script, c.func.value)
    ]
    for call in [*methods, *script.calls(r"tf\.keras\.models\.save_model")]:
        path = value_of(call, "filepath", 0 if call in methods else 1)
        if not _ending(script, path).endswith(_MODEL_FILES) or argument(call, "signatures"):
            yield call


def _ending(script: Script, path: Node, seen: tuple[Node, ...] = ()) -> str:
    """The text with which a path is known to end."""
    path = script.constant(path)
    if isinstance(path, cst.FormattedString):
        return getattr(path.parts[-1], "value", "") if path.parts else ""
    if path in seen:
        return ""
    if isinstance(path, cst.BinaryOperation):
        last = path.left if isinstance(path.operator, cst.Modulo) else path.right
    elif method_of(path) == "format":
        last = path.func.value
    elif script.is_call(path, r"os\.path\.join") and path.args:
        last = path.args[-1].value
    else:
        return str(literal(path) or "")
    return _ending(script, last, (*seen, path))
