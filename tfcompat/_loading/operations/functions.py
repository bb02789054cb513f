"""Saved ops as functions of TensorFlow's tensors, under the names that ``Operation`` keeps.

``tf.NAME`` is a function of TensorFlow, ``raw`` one of its ops, and ``keras.NAME`` a class of
``keras.ops``. Each takes the saved arguments and settings.
"""

from __future__ import annotations

import functools
import inspect
import operator
from typing import Any, Callable

import numpy as np
from google.protobuf import json_format

from tfcompat._loading import activations
from tfcompat._loading.operations import safety
from tfcompat._loading.stored_graphs import op_definition
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import dims, tf

#: Classes of ``keras.ops``, with the function of ``tf.math`` that each equals.
UNARY = {
    **{name: name.lower() for name in ("Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "Log")},
    **{name: name.lower() for name in ("Log1p", "Negative", "Reciprocal", "Round", "Rsqrt")},
    **{name: name.lower() for name in ("Sigmoid", "Sign", "Sin", "Sqrt", "Square", "Tanh")},
    "Absolute": "abs",
    "LogicalNot": "logical_not",
    "Softplus": "softplus",
}
BINARY = {
    **{name: name.lower() for name in ("Add", "Subtract", "Multiply", "Maximum", "Minimum")},
    **{name: name.lower() for name in ("Equal", "Greater", "Less")},
    "Divide": "truediv",
    "TrueDivide": "truediv",
    "Power": "pow",
    "FloorDivide": "floordiv",
    "NotEqual": "not_equal",
    "GreaterEqual": "greater_equal",
    "LessEqual": "less_equal",
    "LogicalAnd": "logical_and",
    "LogicalOr": "logical_or",
    "Mod": "floormod",
}
REDUCING = {
    **{name: f"reduce_{name.lower()}" for name in ("Sum", "Mean", "Max", "Min", "Prod", "Std")},
    "Any": "reduce_any",
    "All": "reduce_all",
    "Var": "reduce_variance",
}


def _promoted(function: Callable[..., Any], x1: object, x2: object) -> Tensor:
    # ``keras.ops`` mixes dtypes. Floats win, then the widest; Python's numbers give way.
    typed = [tf.as_dtype(each.dtype) for each in (x1, x2) if hasattr(each, "dtype")]
    dtype = max(typed, key=lambda each: (each.is_floating, each.size))
    is_float = any(isinstance(each, float) for each in (x1, x2)) or function is tf.math.truediv
    if is_float and not dtype.is_floating:
        dtype = tf.as_dtype(tf.keras.backend.floatx())
    both = [each if getattr(each, "dtype", 0) is dtype else _as(each, dtype) for each in (x1, x2)]
    return function(*both)


def _as(value: Any, dtype: Any) -> Any:
    is_constant = isinstance(value, (int, float, list, np.ndarray))
    return np.asarray(value, dtype.as_numpy_dtype) if is_constant else tf.cast(value, dtype)


def _get_item(
    tensor: Tensor, slice_spec: object = None, key: object = None, var: object = None
) -> Tensor:
    def part(each: object) -> Any:
        return slice(each["start"], each["stop"], each["step"]) if isinstance(each, dict) else each

    key = key if slice_spec is None else slice_spec
    return tensor[tuple(map(part, key)) if isinstance(key, (list, tuple)) else part(key)]


def _reducing(
    name: str,
    x: Tensor,
    axis: object = None,
    keepdims: bool = False,
    initial: object = None,
    dtype: object = None,
) -> Tensor:
    x = x if dtype is None else tf.cast(x, dtype)
    if name in ("reduce_any", "reduce_all"):
        x = tf.cast(x, tf.bool)
    elif name in ("reduce_mean", "reduce_std", "reduce_variance") and not x.dtype.is_floating:
        x = tf.cast(x, tf.keras.backend.floatx())
    result = getattr(tf.math, name)(x, axis=axis, keepdims=keepdims)
    if initial is None:
        return result
    return (tf.maximum if name == "reduce_max" else tf.minimum)(result, initial)


def _split(x: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    if not isinstance(indices_or_sections, int):
        indices_or_sections = [*np.diff([0, *indices_or_sections]).tolist(), -1]
    return tf.split(x, indices_or_sections, axis)


def _upsample_from_corners(images: Tensor, size: object) -> Tensor:
    known = (dims(images) or [])[1:3]
    sizes = tf.shape(images)[1:3] if None in known else np.array(known, "int32")
    return tf.compat.v1.image.resize_bilinear(images, sizes * np.array(size, "int32"))


def _raw(inputs: list[Any], node: dict[str, Any]) -> Any:
    """One op, given as a ``NodeDef`` in JSON."""
    definition = op_definition(node["op"])
    attributes = json_format.ParseDict({"attr": node.get("attr", {})}, tf.compat.v1.NodeDef()).attr
    known = {each.name: each for each in definition.attr}
    kept = {name: attributes[name] for name in attributes if not name.startswith("_")}
    if any(known[name].type.endswith(("func", "func)")) for name in kept):
        raise ValueError(f"{node['op']} calls a function that is not in the file")
    function, rest, named = getattr(tf.raw_ops, node["op"]), list(inputs), {}
    # Python has other names for some inputs.
    for name, each in zip(inspect.signature(function).parameters, definition.input_arg):
        count = kept[each.number_attr].i if each.number_attr else 1
        dtype = kept[each.type_attr].type if each.type_attr in kept else each.type or None
        taken = [_converted(value, dtype) for value in rest[:count]]
        named[name], rest = taken if each.number_attr else taken[0], rest[count:]
    inferred = {
        name for each in definition.input_arg for name in (each.type_attr, each.number_attr)
    }
    named.update({name: _attribute(kept[name], known[name].type) for name in set(kept) - inferred})
    result = function(**named)
    return list(result) if isinstance(result, tuple) else result


def _converted(value: Any, dtype: Any) -> Tensor:
    is_constant = isinstance(value, (int, float, str, list, np.ndarray))
    return tf.constant(value, dtype and tf.as_dtype(dtype)) if is_constant else value


def _attribute(value: Any, kind: str) -> Any:
    fields = {"string": "s", "int": "i", "float": "f", "bool": "b", "type": "type"}
    if kind.startswith("list"):
        return list(getattr(value.list, fields[kind[5:-1]]))
    return tf.as_dtype(value.type) if kind == "type" else getattr(value, fields[kind])


_OWN: dict[str, Callable[..., Any]] = {
    "raw": _raw,
    "upsample_from_corners": _upsample_from_corners,
    "tf.__operators__.getitem": _get_item,
    "tf.__operators__.add": lambda x, y, name=None: operator.add(x, y),
    "tf.__operators__.eq": lambda self, other: tf.equal(self, other),
    "tf.__operators__.ne": lambda self, other: tf.not_equal(self, other),
    "keras.GetItem": lambda x, key: _get_item(x, key=key),
    "keras.Matmul": functools.partial(_promoted, tf.matmul),
    "keras.Concatenate": lambda xs, axis=0: tf.concat(xs, axis),
    "keras.Stack": lambda x, axis=0: tf.stack(x, axis),
    "keras.Split": _split,
    "keras.Reshape": lambda x, newshape: tf.reshape(x, newshape),
    "keras.ExpandDims": lambda x, axis: tf.expand_dims(x, axis),
    "keras.Squeeze": lambda x, axis=None: tf.squeeze(x, axis),
    "keras.Transpose": lambda x, axes=None: tf.transpose(x, axes),
    "keras.Cast": lambda x, dtype: tf.cast(x, dtype),
    "keras.Clip": lambda x, x_min, x_max: tf.clip_by_value(x, x_min, x_max),
    "keras.Softmax": lambda x, axis=-1: tf.nn.softmax(x, axis),
    "keras.OnesLike": lambda x, dtype=None: tf.ones_like(x, dtype),
    "keras.ZerosLike": lambda x, dtype=None: tf.zeros_like(x, dtype),
    "keras.BroadcastTo": lambda x, shape: tf.broadcast_to(x, shape),
    "keras.Einsum": lambda *operands, subscripts: tf.einsum(subscripts, *operands),
    "keras.StopGradient": tf.stop_gradient,
    "keras.Relu": tf.nn.relu,
    "keras.Relu6": tf.nn.relu6,
    "keras.Silu": activations.stored_silu,
    "keras.HardSigmoid": activations.hard_sigmoid_sixth,
    "keras.HardSilu": activations.stored_hard_silu,
}


def named(name: str) -> Callable[..., Any] | None:
    """``None`` for one that this release lacks, or that could do more than compute."""
    family, _, rest = name.partition(".")
    if name in _OWN or family != "keras":
        return _OWN.get(name) or (safety.function(rest) if family == "tf" else None)
    if rest in BINARY:
        return functools.partial(_promoted, getattr(tf.math, BINARY[rest]))
    if rest in REDUCING:
        return functools.partial(_reducing, REDUCING[rest])
    return getattr(tf.math, UNARY[rest]) if rest in UNARY else None
