"""Express the other generation's ``hard_sigmoid`` by this one's, with scaled weights before it."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfcompat._loading import activations, private
from tfcompat._model_state import layer_paths
from tfcompat._platform.generations import framework
from tfcompat._platform.libraries import is_library
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import tf

_STAND_INS = (activations.hard_sigmoid_fifth, activations.hard_sigmoid_sixth)
#: Which blocks of a cell's columns are gates.
_GATES = {"LSTMCell": (1, 1, 0, 1), "GRUCell": (1, 1, 0)}


def fold_hard_sigmoids(model: Model) -> bool:
    """Returns whether any weight has changed."""
    layers = [layer for _, layer in layer_paths.layers(model) if is_library(type(layer).__module__)]
    return any([_fold(layer) for layer in layers])  # noqa: C419  Each must be folded.


def _fold(layer: Any) -> bool:
    variables, own = private.own_variables(layer), vars(layer)
    gates = next((each for kind, each in _GATES.items() if kind in type(layer).__name__), None)
    if gates and own.get("recurrent_activation") in _STAND_INS:
        layer.recurrent_activation = tf.keras.activations.hard_sigmoid
        blocks = np.where(gates, activations.SLOPE_RATIO, 1)
        _scale(variables, np.repeat(blocks, int(variables[0].shape[-1]) // len(gates)))
    elif variables and own.get("activation") in _STAND_INS and "state_size" not in dir(layer):
        layer.activation = tf.keras.activations.hard_sigmoid
        _scale(variables[hasattr(layer, "pointwise_kernel") :], activations.SLOPE_RATIO)
    else:
        return False
    return True


def _scale(variables: list[Any], factor: object) -> None:
    values = framework.values(variables)
    framework.assign(
        [(v, (value * factor).astype(value.dtype)) for v, value in zip(variables, values)]
    )
