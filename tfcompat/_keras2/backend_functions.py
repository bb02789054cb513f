"""Functions of ``tf.keras.backend`` that Keras 3 lacks, or that fail on its objects."""

from __future__ import annotations

import importlib
from typing import Any, Callable, Iterator

import numpy as np

from tfcompat._errors import UnsupportedError
from tfcompat._keras2.ops import is_symbolic
from tfcompat._platform.patching import Applied, Keras2Patch, instead, provide, wrap
from tfcompat._platform.tf import nest, tf

#: Each way to import the backend gives a module of its own.
_MODULES = ("keras._tf_keras.keras.backend", "tensorflow.keras.backend", "keras.src.legacy.backend")


def patches() -> Iterator[Applied]:
    """Patches on those modules."""
    modules = list(map(importlib.import_module, _MODULES))
    yield wrap(Keras2Patch.RANK_OF_INPUTS, instead(lambda x: tf.TensorShape(x.shape).rank), modules)
    yield wrap(Keras2Patch.SET_VALUE, instead(_set_value), modules)
    yield wrap(Keras2Patch.BATCH_SET_VALUE, instead(_batch_set_value), modules)
    yield provide(Keras2Patch.BACKEND_FUNCTION, _function, modules)


def _set_value(x: Any, value: Any) -> None:
    x.assign(np.asarray(value, tf.as_dtype(x.dtype).as_numpy_dtype))


def _batch_set_value(tuples: Any) -> None:
    for variable, value in tuples:
        _set_value(variable, value)


def _function(
    inputs: Any, outputs: Any, updates: Any = None, name: Any = None
) -> Callable[..., Any]:
    if updates or not all(map(is_symbolic, nest.flatten([inputs, outputs]))):
        raise UnsupportedError(
            "backend.function takes only a model's inputs and outputs here, and no updates. Write "
            "a tf.function instead."
        )
    model = tf.keras.Model(nest.flatten(inputs), nest.flatten(outputs))

    def function(values: Any) -> Any:
        results = nest.flatten(model(list(map(np.asarray, nest.flatten(values)))))
        return nest.pack_sequence_as(outputs, list(map(np.asarray, results)))

    return function
