"""Find the terms of a loss that are sums over the rows, not means.

The whole batch's mean is the replicas' means, weighted by their rows. The whole batch's sum is
simply their sums. One loss can hold both kinds (a mean plus an activity regulariser, say), and
only its graph tells them apart: the batch axis is the first one of unknown size.
"""

from __future__ import annotations

from typing import Any, Iterator

from tfcompat._backend.protocols import Tensor
from tfcompat._backend.tf import dims, tf

_ADDING = {"Add", "AddV2", "AddN", "Pack"}
_DIVIDING = {"RealDiv", "Div", "DivNoNan"}
_FORWARDING = {"Cast", "Identity", "Reshape", "Squeeze", "ExpandDims"}
_SETTINGS = {"Const", "ReadVariableOp", "Placeholder"}


def sums_in(loss: Tensor) -> Iterator[tuple[Any, Any]]:
    """Yield ``(term, factor)`` for each summand ``factor * term`` that grows with the rows."""
    if _has_rows(loss):  # The gradient of a vector is that of its sum.
        yield loss, 1.0
        return
    degrees: dict[str, int] = {}
    todo: list[tuple[Any, Any]] = [(loss, 1.0)]
    while todo:
        term, factor = todo.pop()
        parts = _summands(term)
        if parts is None:
            if _degree(term, degrees) == 1:
                yield term, factor
        else:
            todo.extend((part, _times(factor, inner)) for part, inner in parts)


def _times(one: object, other: object) -> Any:
    """Multiply factors, leaving no ops in the graph for the plain ones."""
    if isinstance(one, float) and isinstance(other, float):
        return one * other
    return tf.cast(one, tf.float32) * tf.cast(other, tf.float32)


def _summands(term: Tensor) -> list[tuple[Any, Any]] | None:
    """``term`` as a sum of factors times other tensors, if it is one."""
    kind, inputs = term.op.type, list(term.op.inputs)
    if kind == "Sum" and inputs[0].op.type == "Pack":
        inputs = list(inputs[0].op.inputs)
        kind = "AddN"
    if kind in _FORWARDING:
        inputs = inputs[:1]
    if not inputs or any(dims(each) != [] for each in inputs):
        return None
    if kind in _ADDING or kind in _FORWARDING:
        return [(each, 1.0) for each in inputs]
    if kind in ("Sub", "Neg"):
        return [*((each, 1.0) for each in inputs[:-1]), (inputs[-1], -1.0)]
    if kind == "Mul" and any(map(_is_setting, inputs)):
        return [tuple(inputs) if _is_setting(inputs[1]) else tuple(inputs[::-1])]
    if kind in _DIVIDING and _is_setting(inputs[1]):
        return [(inputs[0], 1.0 / tf.cast(inputs[1], tf.float32))]
    return None


def _is_setting(tensor: Tensor) -> bool:
    """Whether a scalar is a constant or a variable, such as a loss weight."""
    while tensor.op.type in _FORWARDING:
        tensor = tensor.op.inputs[0]
    return tensor.op.type in _SETTINGS


def _has_rows(tensor: Tensor) -> bool:
    return None in (dims(tensor) or ())


def _row_axis(tensor: Tensor) -> int | None:
    """Where the rank is unknown, the rows are taken to come first."""
    shape = dims(tensor)
    return 0 if shape is None else shape.index(None) if None in shape else None


def _degree(tensor: Tensor, known: dict[str, int]) -> int:
    """The power of the number of rows with which the tensor's values grow."""
    if tensor.name not in known:
        known[tensor.name] = 0  # Ends the cycles of a 1.x loop.
        known[tensor.name] = _degree_of_op(tensor, known)
    return known[tensor.name]


def _degree_of_op(tensor: Tensor, known: dict[str, int]) -> int:
    kind, inputs = tensor.op.type, list(tensor.op.inputs)
    if kind in ("Size", "Shape"):
        return int(_row_axis(inputs[0]) is not None)
    if kind == "Sum":
        axes, row_axis = _constant(inputs[1]), _row_axis(inputs[0])
        named = axes is not None and row_axis in axes.ravel().tolist()
        over_rows = row_axis is not None and (named or _row_axis(tensor) is None)
        return int(over_rows) + _degree(inputs[0], known)
    if kind in ("StridedSlice", "Unpack") and inputs[0].op.type == "Shape":
        start = [tensor.value_index] if kind == "Unpack" else _constant(inputs[1])
        return int(start is not None and start[0] == _row_axis(inputs[0].op.inputs[0]))
    if kind == "Unpack":  # Such as a replica's share.
        return 0
    if kind == "Mul":
        return sum(_degree(each, known) for each in inputs)
    if kind in _DIVIDING:
        return _degree(inputs[0], known) - _degree(inputs[1], known)
    if kind in _FORWARDING or kind in ("Mean", "Neg"):
        return _degree(inputs[0], known)
    if dims(tensor) == [] or kind == "Pack":  # Such as a count plus epsilon.
        return max((_degree(each, known) for each in inputs), default=0)
    return 0


def _constant(tensor: Tensor) -> Any:
    return tf.make_ndarray(tensor.op.get_attr("value")) if tensor.op.type == "Const" else None


def with_sums_scaled_up(value: Tensor, share: Tensor) -> Any:
    """Scale up a scalar's sums, so that the replicas' weighted mean is the whole batch's value."""
    if dims(value) != [] or not (value.dtype.is_floating or value.dtype.is_integer):
        return value
    sums = [tf.cast(term, tf.float32) * factor for term, factor in sums_in(value)]
    if not sums:
        return value
    value = value if value.dtype.is_floating else tf.cast(value, tf.float32)
    return value + tf.cast(tf.add_n(sums) * (1 / share - 1), value.dtype)
