"""When and where a layer gets its weights."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any, Callable, Sequence

import numpy as np

from tfcompat._common.checks import is_integer
from tfcompat._common.state import PerThread
from tfcompat._errors import InputError
from tfcompat._keras2 import calls
from tfcompat._platform.internals import is_symbolic
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import nest, tf

_WAITING = "_tfcompat_when_built"
#: The layer that Keras is building by calling it.
_being_built: PerThread[object] = PerThread(None)
#: Whether the innermost ``build`` is the user's, and no method of Keras's has been called from it.
_in_users_build = PerThread(False)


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


def prepare_build(layer: Layer) -> None:
    """Have a ``build`` of the user's get each shape as a ``TensorShape``."""
    build = layer.build
    # Keras's wrapper of a patched ``build`` has copied a signature that begins with ``self``.
    vars(vars(layer)["build"]).pop("__signature__", None)
    if is_library(type(layer).build.__module__):
        return

    @functools.wraps(build)
    def with_tensor_shapes(*args: object, **kwargs: object) -> None:
        with _in_users_build.set_to(True):
            build(*map(_tensor_shapes, args), **{k: _tensor_shapes(v) for k, v in kwargs.items()})
        vars(layer)["_build_shapes_dict"] = _tuples(layer._build_shapes_dict)

    vars(layer)["build"] = with_tensor_shapes


def _tensor_shapes(shapes: Any) -> Any:
    if isinstance(shapes, dict):
        return {key: _tensor_shapes(each) for key, each in shapes.items()}
    if not isinstance(shapes, (list, tuple)):
        return shapes
    if all(each is None or is_integer(each) for each in shapes):
        return tf.TensorShape(shapes)
    return (list if isinstance(shapes, list) else tuple)(map(_tensor_shapes, shapes))


def _tuples(shapes: Any) -> Any:
    if not any(isinstance(each, tf.TensorShape) for each in nest.flatten(shapes)):
        return shapes
    return nest.map_structure(
        lambda each: tuple(each) if isinstance(each, tf.TensorShape) else each, shapes
    )


@patches.wrap(
    "tf.keras.layers.Layer.{build,compute_output_shape}",
    reason="Your `build` gets a `TensorShape`, and Keras's own layers take and give one there.",
    classes=Classes.LIBRARY_SUBCLASSES,
)
def _takes_tensor_shapes(method: Callable[..., Any], layer: Layer, *args: Any, **kw: Any) -> Any:
    is_for_user = _in_users_build.get()
    with _in_users_build.set_to(False):
        result = method(layer, *_tuples(args), **_tuples(kw))
    return _tensor_shapes(result) if is_for_user else result


@patches.wrap(
    "tf.keras.layers.Layer.__call__", reason="Within a call, Keras's layers give their own shapes."
)
def _call_from_build(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    with _in_users_build.set_to(False):
        return call(layer, *args, **kwargs)


@patches.wrap(
    "tf.keras.layers.Layer.compute_output_spec",
    reason="Your layer is traced even if it has `compute_output_shape`, so the layers that it "
    "makes get their weights.",
)
def _trace_users_layers(compute: Callable[..., Any], layer: Layer, *args: Any, **kw: Any) -> Any:
    if not any(map(_runs_users_code, layer._flatten_layers())):
        return compute(layer, *args, **kw)
    backend = importlib.import_module("keras.src.backend")
    try:
        traced = backend.compute_output_spec(calls.converted_call(layer), *args, **kw)
    except Exception:  # It may work only eagerly. Else Keras now says what is wrong.
        return compute(layer, *args, **kw)
    if all(None not in each.shape[1:] for each in nest.flatten(traced) if is_symbolic(each)):
        return traced
    with contextlib.suppress(Exception):  # Keras 2 never needed it to be right.
        return nest.map_structure(_merged, traced, compute(layer, *args, **kw))
    return traced


def _runs_users_code(layer: Layer) -> bool:
    return isinstance(layer, tf.keras.layers.Lambda) or not is_library(type(layer).call.__module__)


def _merged(traced: Any, declared: Any) -> Any:
    """Fill in the sizes that tracing does not find."""
    shape = tf.TensorShape(traced.shape).merge_with(declared.shape)
    return tf.keras.KerasTensor(tuple(shape), traced.dtype, sparse=traced.sparse)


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
