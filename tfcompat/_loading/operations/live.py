"""Apply an op to Keras 3's symbolic tensors, as a layer that ``load_model`` can open again."""

from __future__ import annotations

import json
from typing import Any, Callable, Sequence

import numpy as np

from tfcompat._errors import UnsupportedError
from tfcompat._loading.description import Output
from tfcompat._loading.operations import functions, layer
from tfcompat._platform.internals import is_symbolic
from tfcompat._platform.tf import is_tensor, nest, tf


def as_layer(op: Callable[..., Any], names: Sequence[str], args: Any, kwargs: Any) -> Any:
    """Apply an op as a layer. ``names`` are the op's names below ``tf``."""
    given = [list(args), dict(kwargs)]
    leaves = nest.flatten(given)
    tensors = [each for each in leaves if is_symbolic(each)]
    try:
        arguments = json.dumps(layer.encoded(nest.map_structure(_storable, given), []))
    except TypeError:
        arguments = None
    name = next((each for each in names if functions.named(f"tf.{each}")), None)
    if arguments and name:
        return layer.StoredOperation(f"tf.{name}", arguments)(
            tensors if tensors[1:] else tensors[0]
        )

    def apply(inputs: Any) -> Any:
        each = iter(inputs)
        values = [next(each) if is_symbolic(leaf) else leaf for leaf in leaves]
        positional, named = nest.pack_sequence_as(given, values)
        return op(*positional, **named)

    return UnsavedOperation(apply, names[0] if names else op.__name__)(tensors)


def _storable(value: object) -> Any:
    if is_symbolic(value):
        return Output("", 0, 0)
    if isinstance(value, tf.DType):
        return value.name
    if isinstance(value, tf.TensorShape):
        return value.as_list()
    is_constant = isinstance(value, np.generic) or (is_tensor(value) and hasattr(value, "numpy"))
    return np.asarray(value) if is_constant else value


class UnsavedOperation(tf.keras.layers.Layer):
    """An op that a model file may not name, or one with an argument such as a variable."""

    def __init__(self, function: Callable[[Any], Any], op: str) -> None:
        super().__init__(autocast=False)
        self.function, self.op = function, op

    def call(self, inputs: object) -> Any:
        return self.function(inputs)

    def get_config(self) -> dict[str, Any]:
        raise UnsupportedError(
            f"This use of tf.{self.op} on a Keras input cannot be saved. Move it into a layer of "
            "your own, or save only the weights."
        )
