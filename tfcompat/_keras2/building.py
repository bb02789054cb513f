"""When and where a layer gets its weights."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Sequence

import numpy as np

from tfcompat._common.state import PerThread
from tfcompat._errors import InputError
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import tf

_WAITING = "_tfcompat_when_built"
#: The layer that Keras is building by calling it.
_being_built: PerThread[object] = PerThread(None)


patches = Patches(Span.KERAS2, when="keras3")


def when_built(layer: Layer, action: Callable[[], object]) -> None:
    """Run the action before the layer's first call, once it has its weights."""
    vars(layer)[_WAITING] = action


def set_weights(layer: Layer, values: Sequence[Any]) -> None:
    """Give a layer its weights.

    While Keras works out shapes, a weight has no storage yet, but only its initializer.
    """
    shapes = [tuple(weight.shape) for weight in layer.weights]
    if shapes != list(map(np.shape, values)):
        raise InputError(f"weights= must have the shapes of {layer.name}'s weights, {shapes}.")
    for weight, value in zip(layer.weights, values):
        if weight._value is None:
            weight._initializer = tf.constant_initializer(np.asarray(value))
        else:
            weight._value.assign(tf.cast(value, weight._value.dtype))


@patches.wrap(
    "tf.keras.layers.Layer._maybe_build",
    reason="A `tf.Variable` cannot be made while shapes are traced, and given weights wait for "
    "the layer to be built.",
)
def _build_outside_graphs(build: Callable[..., None], layer: Layer, call_spec: object) -> None:
    if not layer.built:
        is_users = not is_library(type(layer).build.__module__)
        with _being_built.set_to(layer), tf.init_scope() if is_users else contextlib.nullcontext():
            build(layer, call_spec)
    if _WAITING in vars(layer):
        with tf.init_scope():
            vars(layer).pop(_WAITING)()


@patches.wrap(
    "tf.keras.layers.Layer.build", reason="`build` on a subclassed model builds its layers."
)
def _build_inner_layers(build: Callable[..., None], layer: Layer, input_shape: object) -> None:
    # Keras 3 would only mark the model as built, so that it had no weights yet.
    is_by_hand = _being_built.get() is not layer and isinstance(layer, tf.keras.Model)
    if is_by_hand and is_library(type(layer).build.__module__) and input_shape is not None:
        with _being_built.set_to(layer):
            layer._build_by_run_for_single_pos_arg(input_shape)
    build(layer, input_shape)


@patches.replace(
    "tf.keras.layers.Layer._lock_state",
    reason="A layer may get weights and layers after it was built.",
)
def _stay_open(layer: Layer) -> None:
    pass
