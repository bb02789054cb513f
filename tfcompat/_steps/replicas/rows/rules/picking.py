"""Ops that pick elements by their positions or by a mask."""

from __future__ import annotations

from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import dims
from tfcompat._steps.replicas.rows.layouts import Extent, Picks, Rows, is_whole
from tfcompat._steps.replicas.rows.node import Node, Plan, table
from tfcompat._steps.replicas.rows.rules.elementwise import linear


def _mask_name(mask: Tensor) -> str:
    """The same for a mask in all of its shapes, so that labels and logits line up."""
    while mask.op.type in ("Identity", "Reshape"):
        mask = mask.op.inputs[0]
    return mask.name


def _where(node: Node) -> Plan | None:
    rows, mask = node.layouts[0], node.inputs[0]
    if not isinstance(rows, Rows) or rows.axis or rows.uncut or rows.extent.blocks > 1:
        return None
    return node.as_it_is(Picks(mask, rows.extent, Extent(mask=_mask_name(mask))))


def _picked(node: Node, axis: int) -> Plan | None:
    # A replica's picks are positions in its own rows.
    rows, picks = node.rows(), node.layouts[1]
    if rows is None or rows.axis != axis or rows.extent != picks.source:
        return None
    return node.plan({0: rows, 1: None}, Rows(axis, picks.extent))


def _gather(node: Node) -> Plan | None:
    along = node.axes(node.constant(2)) if node.kind == "GatherV2" else [0]
    batch, rank = node.attribute("batch_dims").i, node.rank(1)
    if along is None or batch < 0 or (batch and node.kind == "ResourceGather"):
        return None
    source, picked, axis = node.rows(0), node.rows(1), along[0]
    if isinstance(node.layouts[1], Picks):
        return _picked(node, axis) if rank == 1 and not batch else None
    rows = source or picked
    if rows and rows.axis < batch:
        return node.along(rows, {0: rows.axis, 1: rows.axis}, rows)
    if picked and picked.axis >= batch:
        return node.plan({1: picked}, picked.at(axis + picked.axis - batch))
    if source and source.axis < axis:
        return node.plan({0: source}, source)
    if source and source.axis > axis and rank is not None:
        return node.plan({0: source}, source.at(source.axis + rank - batch - 1))
    return linear(node) if is_whole(node.layouts[1]) else None


def _gather_nd(node: Node) -> Plan | None:
    if isinstance(node.layouts[1], Picks):
        return _picked(node, 0) if node.rank(1) == 2 else None
    picked, shape = node.rows(1), dims(node.inputs[1])
    return node.plan({1: picked}, picked) if picked and picked.axis < len(shape or ()) - 1 else None


def looks_up_without_rows(node: Node) -> bool:
    """Whether an op takes slices of a table of floats by indices that all replicas have."""
    if node.kind not in RULES or node.kind == "Where" or not all(map(is_whole, node.layouts)):
        return False
    return bool(node.inputs[0].dtype.is_floating or node.kind.startswith("Resource"))


RULES = table(
    (_where, "Where"),
    (_gather, "Gather GatherV2 ResourceGather"),
    (_gather_nd, "GatherNd ResourceGatherNd"),
)
