"""Saved ops in the running Keras's own terms, so that a converted file needs no tfcompat."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from tfcompat._loading.operations import functions, layer
from tfcompat._platform.tf import has, tf

#: TensorFlow's ops that are one of its functions, with the attributes that are its arguments.
_RAW = {
    "Add": "add",
    "AddV2": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "RealDiv": "truediv",
    "Neg": "negative",
    "Pow": "pow",
    "ExpandDims": "expand_dims",
    "Reshape": "reshape",
    **{name: name.lower() for name in ("Maximum", "Minimum", "Transpose", "Relu", "Relu6")},
    **functions.UNARY,
    **functions.REDUCING,
}


def apply(function: str, arguments: str, tensors: Sequence[Any]) -> Any:
    """The op's symbolic result, or ``None`` if Keras has no way to say it."""
    if not has.keras3:  # It makes a layer of each function that meets a symbolic tensor.
        return layer.apply(function, arguments, tensors) if has.optimizer_clips else None
    args, kwargs = layer.arguments_with(arguments, tensors)
    name = function.rpartition(".")[2]
    if function == "raw":
        name, args, kwargs = _from_raw(kwargs["node"], *args)
    kwargs = {key: value for key, value in kwargs.items() if key != "name" and value is not None}
    twin = _twins().get(name)
    try:
        return twin(*args, **kwargs) if twin else None
    except (TypeError, ValueError):  # Such as an axis or a shape that is a tensor.
        return None


def _from_raw(node: dict[str, Any], inputs: list[Any]) -> tuple[str, list[Any], dict[str, Any]]:
    settings = {
        name: next(iter(value.values())) for name, value in node.get("attr", {}).items() if value
    }
    if node["op"] == "ConcatV2":
        return "concat", [inputs[:-1], inputs[-1]], {}
    if node["op"] == "StridedSlice" and all(isinstance(each, list) for each in inputs[1:]):
        return "getitem", [inputs[0], _slices(settings, *inputs[1:])], {}
    keeps = {"keepdims": True} if settings.get("keep_dims") else {}
    return _RAW.get(node["op"], ""), inputs, keeps


def _slices(masks: dict[str, Any], begin: list[int], end: list[int], steps: list[int]) -> list[Any]:
    def part(at: int) -> Any:
        marked = {name for name in masks if name.endswith("_mask") and int(masks[name]) >> at & 1}
        if marked & {"ellipsis_mask", "new_axis_mask"}:
            return ... if "ellipsis_mask" in marked else None
        if "shrink_axis_mask" in marked:
            return begin[at]
        start, stop = (
            None if f"{k}_mask" in marked else v[at] for k, v in [("begin", begin), ("end", end)]
        )
        return slice(start, stop, steps[at])

    return [part(at) for at in range(len(begin))]


def _numbers(value: Any) -> Any:
    return tuple(map(_numbers, value)) if isinstance(value, (list, tuple)) else int(value)


def _twins() -> dict[str, Callable[..., Any]]:
    """For the last name of a function of TensorFlow, its equal from ``keras.ops``."""
    ops = tf.keras.ops

    def of(kind: str) -> Any:
        return getattr(ops, "".join(f"_{c.lower()}" if c.isupper() else c for c in kind)[1:])

    def reducing(op: Any) -> Any:
        return lambda x, axis=None, keepdims=False: op(
            x, axis=axis if axis is None else _numbers(axis), keepdims=keepdims
        )

    def binary(op: Any) -> Any:
        return lambda x, y: op(
            *[ops.array(v, "float32").numpy() if isinstance(v, list) else v for v in (x, y)]
        )

    return {
        **{name: of(kind) for kind, name in functions.UNARY.items()},
        **{name: binary(of(kind)) for kind, name in functions.BINARY.items()},
        **{name: reducing(of(kind)) for kind, name in functions.REDUCING.items()},
        "getitem": functions.named("tf.__operators__.getitem"),
        "concat": lambda values, axis: ops.concatenate(values, int(axis)),
        "stack": lambda values, axis=0: ops.stack(values, int(axis)),
        "reshape": lambda x, shape: ops.reshape(x, _numbers(shape)),
        "expand_dims": lambda x, axis: ops.expand_dims(x, int(axis)),
        "squeeze": lambda x, axis: ops.squeeze(x, _numbers(axis)),
        "transpose": lambda x, perm: ops.transpose(x, _numbers(perm)),
        "cast": lambda x, dtype: ops.cast(x, dtype),
        "softmax": lambda x, axis=-1: ops.softmax(x, int(axis)),
        "relu": ops.relu,
        "relu6": ops.relu6,
    }
