"""Functions of ``tf.keras.backend`` that Keras 3 lacks, or that fail on its objects."""

from __future__ import annotations

import importlib
from typing import Any, Callable

import numpy as np

from tfcompat._errors import UnsupportedError
from tfcompat._platform.internals import is_symbolic
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import nest, tf

#: Each way to import the backend gives a module of its own.
_MODULES = ("keras._tf_keras.keras.backend", "tensorflow.keras.backend", "keras.src.legacy.backend")


patches = Patches(Span.KERAS2, when="keras3")


def _modules() -> list[object]:
    return list(map(importlib.import_module, _MODULES))


@patches.replace(
    "<the backend's modules>.ndim",
    reason="It fails on a Keras input, and with it `dot` and `softmax`.",
    on=_modules,
)
def _rank_of_inputs(x: Tensor) -> int | None:
    return tf.TensorShape(x.shape).rank


@patches.replace(
    "<the backend's modules>.set_value", reason="It fails on Keras 3's variables.", on=_modules
)
def _set_value(x: Any, value: Any) -> None:
    x.assign(np.asarray(value, tf.as_dtype(x.dtype).as_numpy_dtype))


@patches.replace(
    "<the backend's modules>.batch_set_value",
    reason="It fails on Keras 3's variables.",
    on=_modules,
)
def _batch_set_value(tuples: Any) -> None:
    for variable, value in tuples:
        _set_value(variable, value)


@patches.add(
    "<the backend's modules>.function",
    reason="Scripts read the outputs of inner layers with it.",
    on=_modules,
)
def _backend_function(
    inputs: object, outputs: object, updates: object = None, name: object = None
) -> Callable[..., Any]:
    if updates or not all(map(is_symbolic, nest.flatten([inputs, outputs]))):
        raise UnsupportedError(
            "backend.function takes only a model's inputs and outputs here, and no updates. Write "
            "a tf.function instead."
        )
    model = tf.keras.Model(nest.flatten(inputs), nest.flatten(outputs))

    def function(values: object) -> Any:
        results = nest.flatten(model(list(map(np.asarray, nest.flatten(values)))))
        return nest.pack_sequence_as(outputs, list(map(np.asarray, results)))

    return function
