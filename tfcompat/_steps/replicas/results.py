"""Combine what a step has returned on each replica, also across the workers of a cluster."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

from tfcompat._errors import InputError
from tfcompat._input import composites
from tfcompat._input.cluster_sync import stacked
from tfcompat._platform.collectives import wire_dtype
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import dims, tf
from tfcompat._steps.replicas import splitting


class Results(NamedTuple):
    """The flat results of the replicas that took part."""

    structure: Any
    values: list[list[Any]]
    #: Each one's fraction of the batch's rows, if there was a batch.
    shares: list[Any] | None
    #: The number of replicas, those without rows included.
    replicas: int
    #: If there are several replicas, the ``LossNotes`` of the last one here, which builds nothing.
    notes: Any = None

    def reduced(self, how: str | None) -> tuple[Any, list[Any]]:
        """The structure and the tensors of the combined result."""
        if how is None:
            idle = [_nothing_like(value) for value in self.values[0]] if self.idle else []
            tensors = [value for values in self.values for value in values] + idle * self.idle
            return (self.structure,) * self.replicas, tensors
        reducers: dict[str, Callable[[Sequence[Any]], Any]]
        reducers = {"sum": _sum, "mean": self._mean, "concat": _concat}
        return self.structure, [reducers[how](column) for column in zip(*self.values)]

    @property
    def idle(self) -> int:
        """The number of replicas that got no rows."""
        return self.replicas - len(self.values)

    def _mean(self, column: Sequence[Any]) -> Any:
        if all(value is column[0] for value in column):
            column = column[:1]
        if not column[0].dtype.is_floating:
            column = [tf.cast(value, tf.float32) for value in column]
        if len(column) == 1:
            return column[0]
        shares = self.shares or [1 / len(column)] * len(column)
        return _sum([value * tf.cast(share, value.dtype) for value, share in zip(column, shares)])


def _sum(column: Sequence[Any]) -> Any:
    if not all(column[0].shape.is_compatible_with(value.shape) for value in column):
        raise InputError(
            "The replicas returned results of different shapes, which cannot be added up. "
            'Reduce over the rows inside the step, or use reduce="concat".'
        )
    numbers = [tf.cast(v, tf.int32) if v.dtype == tf.bool else v for v in column]
    return sum(numbers[1:], numbers[0])


def _concat(column: Sequence[Any]) -> Any:
    return tf.stack(list(column)) if dims(column[0]) == [] else splitting.joined(column)


def _nothing_like(value: Tensor) -> Any:
    """What a replica without rows contributes: zero for a scalar, else no rows."""
    return tf.zeros_like(value) if dims(value) == [] else value[:0]


def gather(leaves: Sequence[Any], index: int, size: int) -> list[list[Any]]:
    """In replica ``index``: the value of each leaf on all ``size`` replicas."""
    columns = []
    for leaf in leaves:
        if composites.is_composite(leaf):
            raise InputError(
                "Ragged and sparse results cannot travel between workers. Return dense tensors."
            )
        if leaf.dtype == tf.string:
            raise InputError("Strings cannot travel between workers. Return numbers from the step.")
        value = tf.cast(leaf, wire_dtype(leaf.dtype))
        if dims(leaf) == []:
            parts = tf.unstack(stacked(value, index, size), size)
        else:
            rows = stacked(tf.shape(value)[0], index, size)
            shape = tf.concat([[tf.reduce_max(rows) - rows[index]], tf.shape(value)[1:]], 0)
            padded = stacked(tf.concat([value, tf.zeros(shape, value.dtype)], 0), index, size)
            parts = [padded[each, : rows[each]] for each in range(size)]
        columns.append([tf.cast(part, leaf.dtype) for part in parts])
    return columns
