"""TensorFlow's ops on Keras inputs. An op that fails on its arguments offers them to others."""

from __future__ import annotations

import functools
import importlib
from typing import Any, Callable

from tfcompat._loading.operations.live import as_layer
from tfcompat._platform.internals import is_symbolic
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import nest, tf


class _DTypeName(str):
    """Keras 3's name of a dtype, with the attributes of TensorFlow's object."""

    def __getattr__(self, name: str) -> Any:
        if name == "name":
            return str(self)
        if name.startswith("is_") or name in ("base_dtype", "as_numpy_dtype", "real_dtype"):
            return getattr(tf.as_dtype(str(self)), name)
        raise AttributeError(name)


patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "tensorflow.python.util.dispatch:dispatch",
    reason="A TensorFlow op on a Keras input becomes a layer.",
)
def _ops_on_inputs(dispatch: Callable[..., Any], op: Any, args: Any, kwargs: Any) -> Any:
    if not any(map(is_symbolic, nest.flatten([args, kwargs]))):
        return dispatch(op, args, kwargs)
    exported = tf.__internal__.decorator.unwrap(op)[1]
    names = [*getattr(exported, "_tf_api_names", ())]
    names += [f"compat.v1.{name}" for name in getattr(exported, "_tf_api_names_v1", ())]
    return as_layer(op, names, args, kwargs)


def _set_dtype(tensor: object, dtype: str) -> None:
    """Serve the early versions of Keras 3, whose tensors have a plain attribute."""
    if "_dtype" in vars(tensor):
        raise AttributeError("The dtype of a KerasTensor cannot be changed.")
    vars(tensor)["dtype"] = dtype


@patches.add(
    "tf.keras.KerasTensor.dtype",
    reason="Ops and backend functions read attributes of a dtype, which is now a string.",
    descriptor=functools.partial(property, fset=_set_dtype),
)
def _dtype_of_inputs(tensor: object) -> _DTypeName:
    return _DTypeName(vars(tensor).get("_dtype") or vars(tensor)["dtype"])


@functools.lru_cache(maxsize=None)
def _variable_class() -> Any:
    return importlib.import_module("keras.src.backend").Variable


@patches.add(
    "keras.src.backend:Variable.dtype",
    reason="The same, as in `tf.pow(weight, 2)`.",
    descriptor=property,
)
def _dtype_of_weights(weight: Any) -> _DTypeName:
    return _DTypeName(super(_variable_class(), weight).dtype)


@patches.add("keras.src.backend:Variable.read_value", reason="It gives the weight as a tensor.")
def _read_value(weight: Any) -> Any:
    return tf.convert_to_tensor(weight)


@patches.add(
    "tf.keras.KerasTensor.get_shape",
    "keras.src.backend:Variable.get_shape",
    reason="Ops and scripts ask Keras's inputs and weights for a `TensorShape`.",
)
def _get_shape(tensor: Tensor) -> Any:
    return tf.TensorShape(tensor.shape)


@patches.add(
    "keras.src.backend:Variable.ref", reason="Scripts use it as a dict's key for a weight."
)
def _weight_as_key(weight: Any) -> Any:
    return weight._value.ref()
