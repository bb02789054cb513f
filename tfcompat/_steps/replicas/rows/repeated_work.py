"""Notice where gathered rows go on through weights, which takes the benefit out of replicas."""

from __future__ import annotations

from typing import Sequence

from tfcompat._platform.protocols import Operation, Tensor
from tfcompat._platform.tf import dims
from tfcompat._steps.replicas.rows.layouts import WHOLE, Layout, Rows
from tfcompat._steps.replicas.rows.ledger import Ledger
from tfcompat._steps.replicas.rows.node import Plan

_COSTLY = ("BatchMatMul", "Conv", "Depthwise", "Einsum", "MatMul", "ResourceGather", "While")
_PREPARING = ("Cast", "ExpandDims", "Identity", "Reshape", "Transpose")


def _is_weight(tensor: Tensor) -> bool:
    while tensor.op.type in _PREPARING:
        tensor = tensor.op.inputs[0]
    return tensor.dtype.name == "resource" or tensor.op.type == "ReadVariableOp"


class RepeatedWork:
    """Knows the whole tensors that have an axis of rows, and the op that had them gathered."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._causes: dict[int, Operation] = {}

    def see(
        self, op: Operation, inputs: Sequence[Tensor], layouts: Sequence[Layout], plan: Plan
    ) -> None:
        """Called for each op of the step's own graph."""
        if any(isinstance(each, Rows) for each in (*plan.inputs, *plan.outputs)):
            return
        cause = next(filter(None, (self._causes.get(id(tensor)) for tensor in inputs)), None)
        for layout, wanted in zip(layouts, plan.inputs):
            if cause is None and isinstance(layout, Rows) and wanted is WHOLE:
                cause = op
        if cause is None:
            return
        if op.type.startswith(_COSTLY) and any(map(_is_weight, inputs)):
            self._ledger.repeated_from = self._ledger.repeated_from or cause
        for tensor in op.outputs:
            if None in (dims(tensor) or ()) or tensor.dtype.name == "variant":
                self._causes[id(tensor)] = cause
