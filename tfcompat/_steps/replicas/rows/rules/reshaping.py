"""Ops that make a tensor of a given shape: is it the replica's part, or the whole?"""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from tfcompat._platform.tf import dims
from tfcompat._steps.replicas.rows.layouts import (
    FIRST,
    WHOLE,
    Extent,
    Layout,
    Rows,
    Size,
    Sizes,
    is_whole,
)
from tfcompat._steps.replicas.rows.node import Node, Plan, table
from tfcompat._steps.replicas.rows.rules.elementwise import linear
from tfcompat._steps.replicas.rows.rules.sizes import extents_in, product, shape_of, values_of


def rows_in_shape(node: Node, index: int) -> Rows | None:
    """The layout of a tensor whose shape is this input."""
    layout = node.layouts[index]
    found = extents_in(layout.values) if isinstance(layout, Sizes) else []
    return Rows(*found[0]) if len(found) == 1 else None


def _known(sizes: Sequence[Size]) -> tuple[int, int]:
    """The product of the known sizes, and the number of the others."""
    known = product([size for size in sizes if size is not None])
    assert isinstance(known, int)
    return known, list(sizes).count(None)


def _reshape(node: Node) -> Plan | None:
    rows, source, target = node.rows(), shape_of(node), values_of(node, 1)
    if rows is None:
        return None if isinstance(node.layouts[1], Sizes) else linear(node)
    if source is None and rows.axis == 0:
        source = [rows.extent, None]
    if source is None or target is None:
        return None
    counted = extents_in(target)
    if counted[1:] or not (counted or -1 in target):
        return None
    axis = counted[0][0] if counted else target.index(-1)
    before, before_now = product(source[: rows.axis]), product(target[:axis])
    if not (isinstance(before, int) and isinstance(before_now, int) and before_now > 0):
        return None
    blocks, rest = divmod(before * rows.extent.blocks, before_now)
    if rest or not blocks or (rows.extent.mask and blocks > 1):
        return None
    if counted:
        extent = _counted(counted[0][1], blocks, rows.extent)
    else:
        extent = _inferred([rows.extent.per_row, *source[rows.axis + 1 :]], target[axis + 1 :])
    if extent is None:
        return None
    extent = replace(extent, blocks=blocks, mask=rows.extent.mask)
    return node.plan({0: rows, 1: None}, Rows(axis, extent))


def _counted(given: Extent, blocks: int, source: Extent) -> Extent | None:
    # The new axis is a multiple of the rows, so each replica's elements fill its part of it.
    if given.mask != source.mask:
        return None
    if given.per_row is None:
        return given if given.blocks % blocks == 0 else None
    per_row, rest = divmod(given.blocks * given.per_row, blocks)
    return None if rest else Extent(per_row=per_row)


def _inferred(row: Sequence[Size], place: Sequence[Size]) -> Extent | None:
    """For an axis of -1: a row must make a whole number of places."""
    (has, has_unknown), (needs, needs_unknown) = _known(row), _known(place)
    if needs <= 0 or has % needs or needs_unknown > has_unknown:
        return None
    return Extent(per_row=None if has_unknown else has // needs)


def _fill(node: Node) -> Plan | None:
    rows = rows_in_shape(node, 0)
    return node.plan({0: None}, rows) if rows else None


def _broadcast_to(node: Node) -> Plan | None:
    rows, shape = rows_in_shape(node, 1), dims(node.inputs[0])
    if rows is None or shape is None:
        return None
    axis = rows.axis - len(node.layouts[1].values) + len(shape)
    plan = node.along(rows, {0: axis} if axis >= 0 and shape[axis] != 1 else {}, rows)
    return plan and Plan([plan.inputs[0], None], plan.outputs)


def _tile(node: Node) -> Plan | None:
    rows, counted = node.rows(), rows_in_shape(node, 1)
    if counted and not rows:
        shape = dims(node.inputs[0])
        return node.plan({1: None}, counted) if shape and shape[counted.axis] == 1 else None
    times = (values_of(node, 1) or [None] * (rows.axis + 1))[rows.axis] if rows else None
    if not (rows and isinstance(times, int) and times > 0) or (rows.extent.mask and times > 1):
        return None
    extent = replace(rows.extent, blocks=rows.extent.blocks * times)
    return node.plan({0: rows}, Rows(rows.axis, extent))


def _range(node: Node) -> Plan | None:
    rows = rows_in_shape(node, 1)
    if rows is None or rows.extent.mask or (node.constant(0), node.constant(2)) != ([0], [1]):
        return None
    return node.plan({}, replace(rows, uncut=WHOLE))


def _draw(node: Node) -> Plan:
    """Each replica draws for its own rows. What has no rows must be one draw for all."""
    rows = rows_in_shape(node, 0)
    return node.plan({0: None}, rows) if rows else node.plan({}, FIRST)


def _draw_from_seed(node: Node) -> Plan | None:
    # Keras 3 gives each replica a seed of its own. Any other seed stands for the whole batch.
    rows, seed = rows_in_shape(node, 0), node.layouts[1]
    if seed is not FIRST:
        uncut = rows and not rows.extent.mask
        return node.plan({}, replace(rows, uncut=WHOLE)) if rows and uncut else None
    given: dict[int, Layout | None] = {
        at: None for at, each in enumerate(node.layouts) if each is FIRST
    }
    return node.plan({**given, 0: None}, rows) if rows else node.plan(given, FIRST)


def _seed(node: Node) -> Plan | None:
    return node.as_it_is(FIRST) if node.layouts[0] is FIRST else None


def _shuffle(node: Node) -> Plan:
    rows = node.rows()
    cuttable = rows and not rows.extent.mask
    return node.plan({}, replace(rows, uncut=FIRST) if rows and cuttable else FIRST)


def _sample(node: Node) -> Plan:
    rows = node.rows()
    return node.plan({0: rows}, rows) if rows and rows.axis == 0 else node.plan({}, FIRST)


def _gamma(node: Node) -> Plan:
    return _draw(node) if is_whole(node.layouts[1]) else node.plan({}, FIRST)


RULES = table(
    (_reshape, "Reshape"),
    (_fill, "Fill"),
    (_broadcast_to, "BroadcastTo"),
    (_tile, "Tile"),
    (_range, "Range"),
    (_draw, "RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal"),
    (_gamma, "RandomGamma RandomPoissonV2"),
    (_shuffle, "RandomShuffle"),
    (_sample, "Multinomial"),
    (_seed, "StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg"),
    (
        _draw_from_seed,
        """
        StatelessRandomNormal StatelessRandomNormalV2 StatelessRandomUniform
        StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessRandomUniformV2
        StatelessTruncatedNormal StatelessTruncatedNormalV2
        """,
    ),
)
