"""Ops that sum or compare along axes, and products of matrices."""

from __future__ import annotations

import string
from typing import Sequence

from tfcompat._platform.tf import dims
from tfcompat._steps.replicas.rows.layouts import MEAN, SUM, Rows, Spread
from tfcompat._steps.replicas.rows.node import Node, Plan, table
from tfcompat._steps.replicas.rows.rules.elementwise import linear

#: A maximum gets all rows, since its gradient is shared among the ties of the whole batch.
_OVER_ROWS = {"Sum": SUM, "Mean": MEAN, "All": Spread.ALL, "Any": Spread.ANY}


def _reduces_all(node: Node) -> bool:
    """Where the rank is unknown, TensorFlow names all axes as ``range(rank(x))``."""
    op = node.inputs[1].op
    if op.type != "Range" or op.inputs[1].op.type != "Rank":
        return False
    bounds = Node.of(op, node.layout_of)
    of_input = op.inputs[1].op.inputs[0] is node.inputs[0]
    return of_input and (bounds.constant(0), bounds.constant(2)) == ([0], [1])


def _reduce(node: Node) -> Plan | None:
    rows, layout = node.rows(), _OVER_ROWS.get(node.kind)
    if node.kind == "Mean" and not node.inputs[0].dtype.is_floating:
        layout = None
    if rows is None:
        if layout in (Spread.ALL, Spread.ANY):
            return node.plan({0: None}, layout) if node.layouts[0] is layout else None
        return linear(node) if layout else None
    gone = [rows.axis] if _reduces_all(node) else node.axes(node.constant(1))
    if gone is None:
        return None
    if rows.axis not in gone:
        before = 0 if node.attribute("keep_dims").b else sum(at < rows.axis for at in set(gone))
        return node.plan({0: rows}, rows.at(rows.axis - before))
    if layout is None or (layout is MEAN and rows.extent.mask):
        return None
    return node.plan({0: rows}, layout)


def _l2_loss(node: Node) -> Plan | None:
    rows = node.rows()
    return node.plan({0: rows}, SUM) if rows else None


def _segment_sum(node: Node) -> Plan | None:
    rows, rank = node.rows(1) or node.rows(0), node.rank(1)
    if rows is None or rank is None or rows.axis >= rank:
        return None
    return node.along(rows, {0: rows.axis, 1: rows.axis}, SUM)


def _scatter(node: Node) -> Plan | None:
    rows, rank = node.rows(0), node.rank(0)
    if rows is None or rank is None or rows.axis >= rank - 1:
        return None
    if not (node.inputs[1].dtype.is_floating or node.inputs[1].dtype.is_integer):
        return None
    return node.along(rows, {0: rows.axis, 1: rows.axis}, SUM)


def _bincount(node: Node) -> Plan | None:
    rows, by_row = node.rows(), node.kind == "DenseBincount" and node.rank(0) != 1
    if rows is None or (by_row and (rows.axis or node.rank(0) != 2)):
        return None
    if not by_row and node.attribute("binary_output").b:
        return None
    axes = {0: rows.axis} if dims(node.inputs[2]) == [0] else {0: rows.axis, 2: rows.axis}
    return node.along(rows, axes, rows if by_row else SUM)


def _product(node: Node, operands: Sequence[str], result: str) -> Plan | None:
    """As ``einsum``, with a letter for each axis. Rows that reach the result stay split."""
    split = [
        (letters[rows.axis], rows)
        for letters, rows in zip(operands, node.layouts)
        if isinstance(rows, Rows)
    ]
    if not split or any(len(set(letters)) < len(letters) for letters in operands):
        return None
    letter, rows = min(split, key=lambda each: (each[0] not in result, each[1].uncut is not None))
    axes = {}
    for index, letters in enumerate(operands):
        if letter in letters and (dims(node.inputs[index]) or [])[letters.index(letter)] != 1:
            axes[index] = letters.index(letter)
    return node.along(rows, axes, rows.at(result.index(letter)) if letter in result else SUM)


def _leading(count: int) -> str:
    """Letters for so many axes of a broadcast batch, which are aligned at their end."""
    return string.digits[len(string.digits) - count :]


def _matmul(node: Node) -> Plan | None:
    ranks = [node.rank(0), node.rank(1)]
    if node.kind == "MatMul" and None in ranks:
        rows = node.rows()
        plain = rows and rows.axis == 0 and not node.attribute("transpose_a").b
        return node.plan({0: rows}, rows) if rows and plain else None
    if ranks[0] is None or ranks[1] is None:
        return None
    first, second = _leading(ranks[0] - 2), _leading(ranks[1] - 2)
    turned = [
        node.attribute(a).b or node.attribute(b).b
        for a, b in (("transpose_a", "adj_x"), ("transpose_b", "adj_y"))
    ]
    operands = [first + ("ki" if turned[0] else "ik"), second + ("jk" if turned[1] else "kj")]
    return _product(node, operands, max(first, second, key=len) + "ij")


def _einsum(node: Node) -> Plan | None:
    given, result = node.attribute("equation").s.decode().split("->")
    operands, longest = [], 0
    for index, letters in enumerate(given.split(",")):
        rank = node.rank(index)
        if rank is None:
            return None
        count = rank - len(letters) + 3 if "..." in letters else 0
        operands.append(letters.replace("...", _leading(count)))
        longest = max(longest, count)
    return _product(node, operands, result.replace("...", _leading(longest)))


RULES = table(
    (_reduce, "All Any ArgMax ArgMin EuclideanNorm Max Mean Min Prod ReduceJoin Sum"),
    (_l2_loss, "L2Loss"),
    (_segment_sum, "UnsortedSegmentSum"),
    (_scatter, "ScatterNd"),
    (_bincount, "Bincount DenseBincount"),
    (_matmul, "BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul"),
    (_einsum, "Einsum XlaEinsum"),
)
