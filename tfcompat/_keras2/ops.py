"""TensorFlow's ops on Keras inputs. An op that fails on its arguments offers them to others."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator, Sequence

from tfcompat._platform.patching import Applied, Keras2Patch, provide, wrap
from tfcompat._platform.tf import nest, tf

#: Applies an op as a layer. It gets the op, its names below ``tf`` and its arguments.
AsLayer = Callable[[Callable[..., Any], Sequence[str], Any, Any], Any]


class _DTypeName(str):
    """Keras 3's name of a dtype, with the attributes of TensorFlow's object."""

    def __getattr__(self, name: str) -> Any:
        if name == "name":
            return str(self)
        if name.startswith("is_") or name in ("base_dtype", "as_numpy_dtype", "real_dtype"):
            return getattr(tf.as_dtype(str(self)), name)
        raise AttributeError(name)


def is_symbolic(value: object) -> bool:
    """Whether it is a Keras input, or made from one."""
    return isinstance(value, tf.keras.KerasTensor)


def patches(as_layer: AsLayer) -> Iterator[Applied]:
    """Patches on TensorFlow's dispatch, and on Keras's symbolic tensors."""
    yield wrap(Keras2Patch.OPS_ON_INPUTS, functools.partial(_dispatch, as_layer))
    yield provide(Keras2Patch.DTYPE_OF_INPUTS, _dtype_property())
    yield provide(Keras2Patch.GET_SHAPE, lambda tensor: tf.TensorShape(tensor.shape))
    yield provide(Keras2Patch.WEIGHT_AS_KEY, lambda weight: weight._value.ref())


def _dtype_property() -> property:
    """Early versions of Keras 3 have a plain attribute."""
    own: Any = vars(tf.keras.KerasTensor).get("dtype") or property(
        lambda tensor: vars(tensor)["dtype"], lambda tensor, dtype: vars(tensor).update(dtype=dtype)
    )
    return property(lambda tensor: _DTypeName(own.fget(tensor)), own.fset)


def _dispatch(
    as_layer: AsLayer, dispatch: Callable[..., Any], op: Any, args: Any, kwargs: Any
) -> Any:
    if not any(map(is_symbolic, nest.flatten([args, kwargs]))):
        return dispatch(op, args, kwargs)
    exported = tf.__internal__.decorator.unwrap(op)[1]
    names = [*getattr(exported, "_tf_api_names", ())]
    names += [f"compat.v1.{name}" for name in getattr(exported, "_tf_api_names_v1", ())]
    return as_layer(op, names, args, kwargs)
