"""Calls that run everywhere, but mean something else than in standalone Keras up to 2.3."""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate import models
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import argument, literal, value_of

_OLD_RATES = {"adadelta": 1.0, "adagrad": 0.01, "adamax": 0.002, "nadam": 0.002}
_RATE = (
    "This optimizer's default rate is {} in standalone Keras up to 2.3 and in TensorFlow 1.13, and "
    "0.001 later. Pass the rate that you mean."
)
_STRIDE = (
    "Standalone Keras up to 2.3 takes the second and third number for the kernel's size, and "
    "tf.keras takes the third for the stride. Pass kernel_size= and strides= by name."
)


def find(script: Script) -> Iterator[Finding]:
    if script.is_for_keras3 or script.may_use("2.3"):  # Standalone Keras 2.4 is tf.keras.
        return
    named = [
        (call, script.callee(call).rpartition(".")[2]) for call in script.calls(models.OPTIMIZER)
    ]
    named = [(c, n) for c, n in named if not (argument(c, "lr", 0) or argument(c, "learning_rate"))]
    given = [value_of(call, "optimizer", 0) for call in script.method_calls("compile")]
    for node, name in [*named, *((each, str(literal(each))) for each in given)]:
        if name.lower() in _OLD_RATES:
            yield Finding(node, _RATE.format(_OLD_RATES[name.lower()]))
    for call in script.calls(r"tf\.keras\.layers\.Convolution2D"):
        sizes = [literal(each.value) for each in call.args[1:3] if not each.keyword]
        if len(sizes) == 2 and sizes[0] == sizes[1] and isinstance(sizes[0], int) and sizes[0] > 1:
            yield Finding(call, _STRIDE)
