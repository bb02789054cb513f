"""Arithmetic on shapes. It tells a replica's number of rows from the other sizes."""

from __future__ import annotations

import functools
from typing import Callable, Sequence

from tfcompat._platform import graphs
from tfcompat._platform.tf import dims, tf
from tfcompat._steps.replicas.rows.layouts import (
    COUNT,
    SUM,
    WHOLE,
    Extent,
    Rows,
    Size,
    Sizes,
    Spread,
    is_whole,
)
from tfcompat._steps.replicas.rows.node import Node, Plan

#: Longer vectors of integers are data, not shapes.
_LONGEST = 32


def shape_of(node: Node, index: int = 0) -> list[Size] | None:
    """The sizes of an input's axes."""
    shape, layout = dims(node.inputs[index]), node.layouts[index]
    if shape is None or not (isinstance(layout, (Rows, Spread)) or is_whole(layout)):
        return None
    sizes: list[Size] = list(shape)
    if isinstance(layout, Rows):
        sizes[layout.axis] = layout.extent
    return sizes


def values_of(node: Node, index: int) -> list[Size] | None:
    """The numbers in an input that is a size or a shape."""
    tensor, layout = node.inputs[index], node.layouts[index]
    if isinstance(layout, Sizes):
        return list(layout.values)
    shape = dims(tensor)
    if layout is not WHOLE or not tensor.dtype.is_integer or shape is None or len(shape) > 1:
        return None
    length = shape[0] if shape else 1
    if length is None or length > _LONGEST:
        return None
    values: list[Size] | None = node.constant(index)
    if values is None and graphs.is_symbolic(tensor) and tensor.op.type in _EVALUATE:
        values = _evaluate(Node.of(tensor.op, node.layout_of))
    return [None] * length if values is None else values


def product(sizes: Sequence[Size]) -> Size:
    """Of numbers, at most one of which is an extent."""

    def times(one: Size, other: Size) -> Size:
        if isinstance(other, Extent):
            one, other = other, one
        assert not isinstance(other, Extent)
        if isinstance(one, Extent):
            return one.times(other)
        return None if one is None or other is None else one * other

    return functools.reduce(times, [1, *sizes])


def extents_in(sizes: Sequence[Size]) -> list[tuple[int, Extent]]:
    """Each extent, with its position."""
    return [(at, size) for at, size in enumerate(sizes) if isinstance(size, Extent)]


def _product(sizes: Sequence[Size] | None) -> list[Size] | None:
    positive = all(size > 0 for size in sizes or () if isinstance(size, int))
    return (
        [product(sizes)] if sizes is not None and positive and not extents_in(sizes)[1:] else None
    )


def _joined(node: Node, count: int) -> list[Size] | None:
    parts = [values_of(node, index) for index in range(count)]
    return None if None in parts else [size for part in parts for size in part or ()]


def _pack(node: Node) -> list[Size] | None:
    return _joined(node, len(node.inputs)) if node.rank(0) == 0 else None


def _multiply(node: Node) -> list[Size] | None:
    return _product(_joined(node, 2)) if node.rank(0) == node.rank(1) == 0 else None


def _reduce_product(node: Node) -> list[Size] | None:
    return _product(values_of(node, 0)) if node.constant(1) else None


def _numbers(node: Node, index: int) -> list[int] | None:
    values = values_of(node, index)
    numbers = [each for each in values or () if isinstance(each, int)]
    return numbers if numbers == values else None


def _add(node: Node) -> list[Size] | None:
    one, other = _numbers(node, 0), _numbers(node, 1)
    if not (one and other) or one[1:] or other[1:]:
        return None
    return [one[0] - other[0] if node.kind == "Sub" else one[0] + other[0]]


def _strided_slice(node: Node) -> list[Size] | None:
    values, bounds = values_of(node, 0), [_numbers(node, index) for index in (1, 2, 3)]
    if values is None or node.rank(0) != 1 or any(len(each or ()) != 1 for each in bounds):
        return None
    if node.attribute("ellipsis_mask").i or node.attribute("new_axis_mask").i:
        return None
    begin, end, stride = (each[0] for each in bounds if each)
    if node.attribute("shrink_axis_mask").i:
        return values[begin:][:1]
    first = None if node.attribute("begin_mask").i else begin
    return values[first : None if node.attribute("end_mask").i else end : stride]


def _slice(node: Node) -> list[Size] | None:
    values, begin, size = values_of(node, 0), _numbers(node, 1), _numbers(node, 2)
    if values is None or not (begin and size):
        return None
    return values[begin[0] :][: None if size[0] < 0 else size[0]]


def _gather(node: Node) -> list[Size] | None:
    values, picked = values_of(node, 0), node.constant(1)
    if values is None or picked is None or node.rank(1) not in (0, 1):
        return None
    return [values[at] for at in picked] if all(0 <= at < len(values) for at in picked) else None


def _cast(node: Node) -> list[Size] | None:
    return values_of(node, 0) if node.attribute("DstT").type in (tf.int32, tf.int64) else None


def _reshape(node: Node) -> list[Size] | None:
    return values_of(node, 0) if (dims(node.inputs[1]) or [2])[0] in (0, 1) else None


_EVALUATE: dict[str, Callable[[Node], list[Size] | None]] = {
    **dict.fromkeys(("Add", "AddV2", "Sub"), _add),
    "Cast": _cast,
    "ConcatV2": lambda node: _joined(node, len(node.inputs) - 1),
    "ExpandDims": lambda node: values_of(node, 0) if node.rank(0) == 0 else None,
    "GatherV2": _gather,
    "Mul": _multiply,
    "Pack": _pack,
    "Prod": _reduce_product,
    "Reshape": _reshape,
    "Shape": shape_of,
    "Size": lambda node: _product(shape_of(node)),
    "Slice": _slice,
    "Squeeze": lambda node: values_of(node, 0),
    "StridedSlice": _strided_slice,
}


def _evaluate(node: Node) -> list[Size] | None:
    return _EVALUATE[node.kind](node)


def _layout(values: Sequence[Size]) -> Sizes | Spread:
    return Sizes(tuple(values)) if extents_in(values) else WHOLE


def plan(node: Node) -> Plan | None:
    """The plan for an op that measures a tensor or computes with such measures."""
    rows = node.rows() if node.inputs else None
    if node.kind == "Rank" and (rows or isinstance(node.layouts[0], (Sizes, Spread))):
        return node.as_it_is(WHOLE)
    if node.kind in ("Shape", "Size"):
        if isinstance(node.layouts[0], (Sizes, Spread)):
            return node.as_it_is(WHOLE)
        values = _evaluate(node) if rows else None
        if rows and node.kind == "Size" and node.rank(0) is None:
            values = [rows.extent.times(None)]
        return None if values is None else node.plan({0: rows}, _layout(values))
    if not any(isinstance(each, Sizes) for each in node.layouts):
        return None
    if node.kind == "Unpack":
        return node.as_it_is(*(_layout([size]) for size in node.layouts[0].values))
    if node.kind in ("Equal", "NotEqual"):
        return _compare(node)
    if node.kind == "Cast" and tf.as_dtype(node.attribute("DstT").type).is_floating:
        size, *others = node.layouts[0].values
        return None if others else node.as_it_is(COUNT if size.mask is None else SUM)
    values = _evaluate(node) if node.kind in _EVALUATE else None
    return None if values is None else node.as_it_is(_layout(values))


def _compare(node: Node) -> Plan | None:
    # Two multiples of the rows are equal on a replica if they are equal on one device.
    masks = [
        [(at, extent.mask) for at, extent in extents_in(values_of(node, index) or ())]
        for index in (0, 1)
    ]
    same_shape = dims(node.inputs[0]) == dims(node.inputs[1])
    if masks[0] != masks[1] or not same_shape:
        return None
    unmasked = all(mask is None for _, mask in masks[0])
    return node.as_it_is(WHOLE) if unmasked or node.layouts[0] == node.layouts[1] else None
