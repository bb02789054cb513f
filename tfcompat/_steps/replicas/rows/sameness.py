"""Check that the replicas' traces compute the same function.

Each replica runs the step's Python for itself. A constant counts as whole, so one that comes out
differently each time, as the time of day does, would let the copies of the weights drift apart.
"""

from __future__ import annotations

import zlib
from typing import Any, Iterable, Mapping, Sequence

from tfcompat._platform import graphs
from tfcompat._platform.protocols import Operation, Tensor
from tfcompat._platform.tf import is_tensor, tf

#: These are meant to differ between replicas.
_SEEDS = ("seed", "seed2")


class Digests:
    """One replica's digest of how each tensor is computed, and of all that its step brings about.

    Ops that lead to nothing do not count, since only the first replica builds layers and metrics.
    """

    def __init__(self) -> None:
        self._by_tensor: dict[int, int] = {}
        #: Of the values that are assigned, differentiated, merged and returned.
        self.outcome = 0

    def see(self, op: Operation, inputs: Sequence[Tensor], settings: int) -> None:
        """Note an op of the step's own graph. ``settings`` is the digest of all but its inputs."""
        if inputs:  # Only the first replica makes what stands for a captured tensor.
            digest = _extended(settings, map(self._of, inputs))
            self._by_tensor.update((id(each), digest + at) for at, each in enumerate(op.outputs))

    def set_apart(self, tensor: Tensor) -> None:
        """Leave out a tensor that is each replica's own, such as its number."""
        self._by_tensor[id(tensor)] = 0

    def count(self, values: Iterable[object], settings: int = 0) -> None:
        """Add values to the outcome."""
        tensors: Any = filter(is_tensor, values)
        self.outcome = _extended(self.outcome, [settings, *map(self._of, tensors)])

    def _of(self, tensor: Tensor) -> int:
        if id(tensor) not in self._by_tensor and graphs.is_symbolic(tensor):
            self._by_tensor[id(tensor)] = of_constant(tensor.op)
        return self._by_tensor.get(id(tensor), 0)


def of_settings(kind: str, attributes: Mapping[str, Any], start: int = 0) -> int:
    """The digest of an op's type and of the numbers among its attributes."""
    digest = zlib.crc32(kind.encode(), start)
    for name in sorted(attributes):
        value = attributes[name]
        if name not in _SEEDS and value.WhichOneof("value") in ("b", "f", "i", "tensor"):
            digest = zlib.crc32(value.SerializeToString(), digest)
    return digest


def of_constant(op: Operation, start: int = 0) -> int:
    """Extend a digest by an op if it is a constant. Texts do not count, since they name ops."""
    if op.type != "Const" or op.outputs[0].dtype == tf.string:
        return start
    return of_settings(op.type, graphs.attributes_of(op), start)


def _extended(digest: int, numbers: Iterable[int]) -> int:
    return zlib.crc32(repr(list(numbers)).encode(), digest)
