"""Ops that add, drop, move, join or cut axes."""

from __future__ import annotations

from dataclasses import replace

from tfcompat._steps.replicas.rows.layouts import WHOLE, Extent, Picks, Rows
from tfcompat._steps.replicas.rows.node import Node, Plan, table
from tfcompat._steps.replicas.rows.rules.elementwise import linear, sum_of_parts
from tfcompat._steps.replicas.rows.rules.sizes import extents_in, values_of


def _moved(node: Node, rows: Rows, axis: int) -> Plan:
    return node.plan({0: rows}, rows.at(axis))


def _reordered(node: Node, rows: Rows) -> Plan | None:
    # The op needs all rows, and each replica goes on with its part of the result.
    return None if rows.extent.mask else node.plan({}, replace(rows, uncut=WHOLE))


def _first_rows(node: Node, count: int) -> Rows | None:
    return next(filter(None, map(node.rows, range(count))), None)


def _identity(node: Node) -> Plan:
    return node.as_it_is(*node.layouts)


def _ensure_shape(node: Node) -> Plan | None:
    rows, sizes = node.rows(), node.attribute("shape").shape.dim
    return None if rows and sizes and sizes[rows.axis].size >= 0 else _identity(node)


def _expand_dims(node: Node) -> Plan | None:
    rows, new = node.rows(), node.axes(node.constant(1), more=1)
    if rows and node.constant(1) == [-1]:
        return _moved(node, rows, rows.axis)
    return _moved(node, rows, rows.axis + (new[0] <= rows.axis)) if rows and new else linear(node)


def _squeeze(node: Node) -> Plan | None:
    rows, named = node.rows(), list(node.attribute("squeeze_dims").list.i)
    if isinstance(node.layouts[0], Picks):
        return _identity(node) if named in ([1], [-1]) else None
    if rows is None:
        return linear(node)
    # Without named axes, a replica with a single row would lose that axis too.
    gone = [] if named == [-1] and node.rank(0) is None else node.axes(named or None)
    if gone is None or rows.axis in gone:
        return None
    return _moved(node, rows, rows.axis - sum(axis < rows.axis for axis in gone))


def _transpose(node: Node) -> Plan | None:
    rows, order = node.rows(), node.axes(node.constant(1))
    return _moved(node, rows, order.index(rows.axis)) if rows and order else linear(node)


def _pack(node: Node) -> Plan | None:
    count = len(node.inputs)
    rows, new = _first_rows(node, count), node.axes([node.attribute("axis").i], more=1)
    if rows is None or new is None:
        return sum_of_parts(node)
    stacked = rows.at(rows.axis + (new[0] <= rows.axis))
    return node.along(rows, dict.fromkeys(range(count), rows.axis), stacked)


def _unpack(node: Node) -> Plan | None:
    rows, gone = node.rows(), node.axes([node.attribute("axis").i])
    if rows is None:
        return linear(node)
    if gone is None or gone[0] == rows.axis:
        return None
    return _moved(node, rows, rows.axis - (gone[0] < rows.axis))


def _concat(node: Node) -> Plan | None:
    count = len(node.inputs) - 1
    rows, joined = _first_rows(node, count), node.axes(node.constant(count))
    if rows is None or joined is None:
        return None
    if joined[0] != rows.axis:
        return node.along(rows, dict.fromkeys(range(count), rows.axis), rows)
    parts = [node.rows(index) for index in range(count)]
    extents = [each.extent for each in parts if each and each.axis == rows.axis]
    alike = {(each.per_row, each.mask) for each in extents} == {(rows.extent.per_row, None)}
    if len(extents) < count or not alike or rows.extent.per_row is None:
        return None
    extent = replace(rows.extent, blocks=sum(each.blocks for each in extents))
    return node.plan(dict(enumerate(parts)), Rows(rows.axis, extent))


def _split(node: Node) -> Plan | None:
    rows, cut = node.rows(1), node.axes(node.constant(0), of=1)
    if rows is None or cut is None:
        return None
    if cut[0] != rows.axis:
        return node.plan({1: rows}, rows)
    blocks, rest = divmod(rows.extent.blocks, node.attribute("num_split").i)
    return (
        None if rest else node.plan({1: rows}, Rows(rows.axis, replace(rows.extent, blocks=blocks)))
    )


def _split_by_sizes(node: Node) -> Plan | None:
    rows, cut = node.rows(), node.axes(node.constant(2))
    return _moved(node, rows, rows.axis) if rows and cut and cut[0] != rows.axis else None


def _strided_slice(node: Node) -> Plan | None:
    rows, strides, rank = node.rows(), values_of(node, 3), node.rank(0)
    if rows is None:
        return linear(node)
    if strides is None:
        return None
    names = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    begin, end, ellipsis, new, shrink = (node.attribute(f"{name}_mask").i for name in names)
    source = result = 0
    for at, stride in enumerate(strides):
        bit = 1 << at
        if ellipsis & bit:
            later = sum(not new & (1 << each) for each in range(at + 1, len(strides)))
            if rank is None and later:
                return None
            if rank is None or rows.axis < rank - later:
                break
            result, source = result + rank - later - source, rank - later
        elif new & bit:
            result += 1
        elif source == rows.axis:
            if shrink & bit or not (begin & end & bit) or stride not in (1, -1):
                return None
            if stride == -1:
                return _reordered(node, rows.at(result))
            break
        else:
            source, result = source + 1, result + (not shrink & bit)
    return _moved(node, rows, result + rows.axis - source)


def _slice(node: Node) -> Plan | None:
    rows, begin, size = node.rows(), values_of(node, 1), values_of(node, 2)
    if not (rows and begin and size) or begin[rows.axis] != 0:
        return None
    if size[rows.axis] == -1:
        return _moved(node, rows, rows.axis)
    is_all = extents_in(size) == [(rows.axis, rows.extent)] and rows.extent.per_row is not None
    return node.plan({0: rows, 2: None}, rows) if is_all else None


def _untouched(node: Node, rows: Rows, index: int) -> bool:
    """Whether a matrix of paddings adds nothing to the axis of the rows."""
    amounts = node.constant(index)
    if amounts is not None:
        return not any(amounts[2 * rows.axis :][:2])
    op = node.inputs[index].op
    return op.type == "Pack" and Node.of(op, node.layout_of).constant(rows.axis) == [0, 0]


def _pad(node: Node) -> Plan | None:
    rows = node.rows()
    return _moved(node, rows, rows.axis) if rows and _untouched(node, rows, 1) else None


def _reorder(node: Node) -> Plan | None:
    """The last input names the axes along which the elements are moved or added up."""
    rows, along = node.rows(), node.axes(node.constant(len(node.inputs) - 1))
    if rows is None:
        return None if node.kind in ("Cumprod", "CumulativeLogsumexp") else linear(node)
    if along is None:
        return None
    return _reordered(node, rows) if rows.axis in along else _moved(node, rows, rows.axis)


def _reverse_sequence(node: Node) -> Plan | None:
    rows = node.rows()
    if rows is None or rows.axis != node.attribute("batch_dim").i:
        return None
    return node.along(rows, {0: rows.axis, 1: 0}, rows)


def _one_hot(node: Node) -> Plan | None:
    rows, new = node.rows(), node.attribute("axis").i
    return _moved(node, rows, rows.axis + (0 <= new <= rows.axis)) if rows else None


def _space_to_batch(node: Node) -> Plan | None:
    """A dilated convolution puts the phases of an image into blocks of rows, and back."""
    rows, shape = node.rows(), node.constant(1)
    if rows is None or rows.axis or rows.extent.mask or shape is None:
        return None
    blocks = float(rows.extent.blocks)
    for size in shape:
        blocks = blocks * size if node.kind == "SpaceToBatchND" else blocks / size
    extent: Extent = replace(rows.extent, blocks=int(blocks))
    return node.plan({0: rows}, Rows(0, extent)) if blocks.is_integer() else None


RULES = table(
    (_identity, "Identity IdentityN PreventGradient Snapshot StopGradient DeepCopy"),
    (_ensure_shape, "EnsureShape PlaceholderWithDefault"),
    (_expand_dims, "ExpandDims"),
    (_squeeze, "Squeeze"),
    (_transpose, "Transpose ConjugateTranspose"),
    (_pack, "Pack"),
    (_unpack, "Unpack"),
    (_concat, "ConcatV2"),
    (_split, "Split"),
    (_split_by_sizes, "SplitV"),
    (_strided_slice, "StridedSlice"),
    (_slice, "Slice"),
    (_pad, "Pad PadV2 MirrorPad"),
    (_reorder, "Cumprod Cumsum CumulativeLogsumexp ReverseV2 Roll"),
    (_reverse_sequence, "ReverseSequence"),
    (_one_hot, "OneHot"),
    (_space_to_batch, "SpaceToBatchND BatchToSpaceND"),
)
