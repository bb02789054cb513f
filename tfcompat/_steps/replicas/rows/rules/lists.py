"""The lists and arrays of tensors that loops read and write, and the older ops of control flow."""

from __future__ import annotations

from tfcompat._steps.replicas.rows.layouts import (
    FIRST,
    WHOLE,
    CannotSplit,
    Handle,
    Items,
    Layout,
    Rows,
    Sizes,
    Spread,
    Unknown,
    common,
    serves_as,
)
from tfcompat._steps.replicas.rows.node import Node, Plan, table


def _shapes_as_they_are(node: Node, *positions: int) -> dict[int, Layout | None]:
    # An element's shape is a hint, which must fit the replica's own elements.
    return {at: None for at in positions if isinstance(node.layouts[at], Sizes)}


def _stacked(each: Layout | None) -> Layout:
    if isinstance(each, Rows):
        return Rows(each.axis + 1, each.extent, each.uncut)
    return each if isinstance(each, (Spread, Unknown)) else WHOLE if each is None else Unknown(None)


def _reserve(node: Node) -> Plan:
    return node.plan(_shapes_as_they_are(node, 0), Items(None))


def _from_tensor(node: Node) -> Plan | None:
    rows = node.rows()
    if rows is None or rows.axis == 0:
        return None
    return node.plan({0: rows, **_shapes_as_they_are(node, 1)}, Items(rows.at(rows.axis - 1)))


def _each(node: Node) -> Layout | None:
    layout = node.layouts[0]
    return layout.each if isinstance(layout, Items) else layout


def _get(node: Node) -> Plan:
    return node.plan({0: None, **_shapes_as_they_are(node, 2)}, _each(node) or WHOLE)


def _set(node: Node) -> Plan:
    each = common(_each(node), node.layouts[2])
    return node.plan({0: None, 2: None}, each if isinstance(each, Unknown) else Items(each))


def _stack(node: Node) -> Plan:
    return node.plan({0: None, len(node.inputs) - 1: None}, _stacked(_each(node)))


def _length(node: Node) -> Plan:
    return node.as_it_is(FIRST if node.layouts[0] is FIRST else WHOLE)


def _for_gradient(node: Node) -> Plan:
    return node.as_it_is(Unknown(None, auxiliary=True))


def _new_array(node: Node) -> Plan:
    return node.plan({}, Handle(holds=None), WHOLE)


def _write_array(node: Node) -> Plan:
    array, value = node.layouts[0], node.layouts[2]
    each = wanted = value
    if node.kind == "TensorArrayScatterV3":
        rows = node.rows(2)
        each, wanted = (rows.at(rows.axis - 1), rows) if rows and rows.axis else (WHOLE, WHOLE)
    array.holds = common(array.holds, each)
    return node.plan({0: None, 2: wanted}, WHOLE)


def _read_array(node: Node) -> Plan:
    array = node.layouts[0]
    if array.holds is None:  # A loop reads what a later op of its body writes.
        raise CannotSplit
    gathers = node.kind == "TensorArrayGatherV3"
    return node.plan({0: None}, _stacked(array.holds) if gathers else array.holds)


def _forward(node: Node) -> Plan:
    return node.plan({0: None}, node.layouts[0])


def _merge(node: Node) -> Plan:
    layout = None
    for each in node.layouts:
        layout = common(layout, each)
    return node.as_it_is(layout or WHOLE, WHOLE)


def loop_keeps_layout(merge: Node, at_start: Layout) -> bool:
    """Whether the value that a finished loop feeds back is laid out as the one that entered."""
    return all(each is at_start or serves_as(each, at_start) for each in merge.layouts)


RULES = table(
    (_reserve, "TensorListReserve EmptyTensorList"),
    (_from_tensor, "TensorListFromTensor"),
    (_get, "TensorListGetItem"),
    (_set, "TensorListSetItem"),
    (_stack, "TensorListStack TensorListGather"),
    (_length, "TensorListLength TensorArraySizeV3"),
    (_for_gradient, "OptionalFromValue OptionalNone TensorListPushBack"),
    (_new_array, "TensorArrayV3"),
    (_write_array, "TensorArrayWriteV3 TensorArrayScatterV3"),
    (_read_array, "TensorArrayReadV3 TensorArrayGatherV3"),
    (_forward, "Enter RefEnter Exit RefExit NextIteration Switch RefSwitch"),
    (_merge, "Merge RefMerge"),
)
