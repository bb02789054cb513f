"""Convert a tensor from one layout to another. Each conversion has its true gradient."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from tfcompat._common.state import changes_lifted
from tfcompat._platform import graphs
from tfcompat._platform.collectives import wire_dtype
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.replica_context import Replica
from tfcompat._platform.tf import dims, has, tf
from tfcompat._steps.replicas.gradients import all_sum
from tfcompat._steps.replicas.rows.layouts import (
    COUNT,
    FIRST,
    MEAN,
    SUM,
    WHOLE,
    CannotSplit,
    Extent,
    Layout,
    Picks,
    Rows,
    Sizes,
    Spread,
    serves_as,
)


def summed(values: Sequence[Any]) -> list[Any]:
    """Each value's sum over the replicas. The gradient of that is such a sum too."""
    with changes_lifted(), graphs.unrecorded():
        totals = all_sum(values)
    is_float = [isinstance(each, tf.Tensor) and each.dtype.is_floating for each in values]
    parts = [each for each, kept in zip(values, is_float) if kept]
    linked = iter(
        graphs.linked([each for each, kept in zip(totals, is_float) if kept], parts, summed)
    )
    return [next(linked) if kept else each for each, kept in zip(totals, is_float)]


class Exchange:
    """One replica's conversions."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._start_and_total: tuple[Any, Any] | None = None
        strategy = tf.distribute.get_strategy()
        early_cluster = runtime.spans_workers(strategy) and not has.stable_multi_worker
        #: Whether tensors whose shapes depend on the data can be exchanged.
        self._any_shape = not (runtime.is_tpu(strategy) or early_cluster)

    def converted(self, tensor: Tensor, layout: Layout, wanted: Layout) -> Tensor:
        """Convert a tensor to another layout.

        ``wanted`` is whole, a sum, a mean or a replica's rows.
        """
        if serves_as(layout, wanted):
            return tensor
        if (layout, wanted) == (MEAN, SUM):
            return self.times_share(tensor)
        if wanted is SUM and isinstance(layout, Sizes) and not dims(tensor):
            return tf.identity(tensor)  # A replica's rows are its part of all rows.
        if layout is not WHOLE:
            return self.converted(self._whole(tensor, layout), WHOLE, wanted)
        return self._cut(tensor, wanted) if isinstance(wanted, Rows) else self.if_first(tensor)

    def times_share(self, tensor: Tensor) -> Tensor:
        """A mean's part in the sum."""
        return tensor * tf.cast(self._replica.share, tensor.dtype)

    def if_first(self, tensor: Tensor) -> Any:
        """Keep a value on the first replica, and give the others zeros, even for an infinity."""
        index = self._replica.index
        is_first = index == 0 if isinstance(index, int) else tf.equal(index, 0)
        return tf.compat.v1.where(is_first, tensor, tf.zeros_like(tensor))

    def _whole(self, tensor: Tensor, layout: Layout) -> Any:
        if isinstance(layout, Rows):
            if layout.uncut:
                return self.converted(tensor, layout.uncut, WHOLE)
            return self._gathered(tensor, layout)
        if isinstance(layout, Sizes):
            return self._true_sizes(tensor, layout)
        if isinstance(layout, Picks):
            picks = tf.compat.v1.where(self._gathered(layout.mask, Rows(0, layout.source)))
            return picks[:, 0] if len(tensor.shape) == 1 else picks
        if layout is Spread.ZERO:
            return tf.zeros_like(tensor)
        if layout is COUNT:
            rows, total = (tf.cast(n, tensor.dtype) for n in (self._replica.rows, self._total()))
            return (tensor / rows if tensor.dtype.is_floating else tensor // rows) * total
        if layout is Spread.ALL:
            return tf.logical_not(self._sum(tf.logical_not(tensor)))
        if layout is FIRST:
            return self._sum(tensor, before=self.if_first)
        if layout in (SUM, MEAN, Spread.ANY):
            return self._sum(self.times_share(tensor) if layout is MEAN else tensor)
        raise CannotSplit(getattr(layout, "cause", None))

    def _sum(self, tensor: Tensor, before: Any = None) -> Any:
        """In a type that all devices can add. Bools are joined by ``or``."""
        dtype = tensor.dtype.base_dtype
        if dtype.is_complex:
            parts = (tf.math.real(tensor), tf.math.imag(tensor))
            return tf.complex(*(self._sum(each, before) for each in parts))
        if not (dtype.is_floating or dtype.is_integer or dtype.is_bool):
            raise CannotSplit
        part = tf.cast(tensor, wire_dtype(dtype, runtime.is_tpu(tf.distribute.get_strategy())))
        part = before(part) if before else part
        (total,) = summed([part])
        total.set_shape(part.shape)
        return tf.cast(total, dtype)

    def _total(self) -> Any:
        return self._place()[1]

    def _place(self) -> tuple[Any, Any]:
        """The position of this replica's first row, and the number of all rows."""
        replica = self._replica
        if self._start_and_total is None:
            if isinstance(replica.index, int):
                start = tf.reduce_sum(replica.sizes[: replica.index])
            else:
                start = replica.index * replica.rows
            self._start_and_total = start, tf.reduce_sum(replica.sizes)
        return self._start_and_total

    def _true_sizes(self, tensor: Tensor, layout: Sizes) -> Any:
        def of_kind(masked: bool) -> Any:
            found = [isinstance(n, Extent) and bool(n.mask) == masked for n in layout.values]
            return np.reshape(found, dims(tensor))

        true = _scaled(tensor, self._total(), self._replica.rows)
        if of_kind(True).any():
            true = tf.compat.v1.where(of_kind(True), self._sum(tensor), true)
        is_extent = of_kind(True) | of_kind(False)
        return true if is_extent.all() else tf.compat.v1.where(is_extent, true, tensor)

    def _gathered(self, tensor: Tensor, rows: Rows) -> Any:
        """Each replica puts its rows among zeros, which needs no collective but the sum."""
        replica, is_first_axis = self._replica, (rows.axis, rows.extent.blocks) == (0, 1)
        leading = tensor if is_first_axis else _with_rows_first(tensor, rows, rows.extent.blocks)
        shape = tf.shape(leading)
        if rows.extent.mask is not None:
            if not self._any_shape:
                raise CannotSplit
            lengths = self._sum(tf.one_hot(replica.index, replica.count, shape[0], 0))
            start, total = tf.reduce_sum(lengths[: replica.index]), tf.reduce_sum(lengths)
        elif rows.extent.per_row == 1:
            start, total = self._place()
        else:
            start, total = (_scaled(each, shape[0], replica.rows) for each in self._place())
        places = tf.reshape(start + tf.range(shape[0]), [-1, 1])
        size = tf.concat([[total], shape[1:]], 0)
        whole = self._sum(leading, before=lambda part: tf.scatter_nd(places, part, size))
        whole = whole if is_first_axis else _with_rows_back(whole, tensor, rows, rows.extent.blocks)
        return _of_unknown_length(whole, tensor, rows)

    def _cut(self, tensor: Tensor, rows: Rows) -> Any:
        """This replica's rows of a whole tensor. An axis of length one is left to broadcast."""
        if rows.extent.mask is not None:
            raise CannotSplit
        blocks, length = rows.extent.blocks, tf.shape(tensor)[rows.axis]
        source, axis = tensor, rows.axis
        if blocks > 1:
            blocks = tf.minimum(blocks, length)
            source, axis = _with_rows_first(tensor, rows, blocks), 0
            length //= blocks
        (first, total), own = self._place(), self._replica.rows
        start, size = _scaled(first, length, total), _scaled(own, length, total)
        size = tf.maximum(size, tf.minimum(length, 1))
        if isinstance(self._replica.index, int):
            part = source[(slice(None),) * axis + (slice(start, start + size),)]
        else:  # A TPU's cores share one graph, and XLA wants a slice's start to be a constant.
            part = tf.gather(source, start + tf.range(size), axis=axis)
        part = part if source is tensor else _with_rows_back(part, tensor, rows, blocks)
        return _of_unknown_length(part, tensor, rows)


def _scaled(count: Any, times: object, over: object) -> Any:
    wide = [tf.cast(each, tf.int64) for each in (count, times, over)]
    return tf.cast(wide[0] * wide[1] // wide[2], count.dtype)


def _with_rows_first(tensor: Tensor, rows: Rows, blocks: object) -> Any:
    """As three axes: a block of rows, all that comes before it, and all that follows."""
    shape, axis = tf.shape(tensor), rows.axis
    before, after = tf.reduce_prod(shape[:axis]), tf.reduce_prod(shape[axis + 1 :])
    folded = tf.reshape(tensor, [before * blocks, shape[axis] // blocks, after])
    return tf.transpose(folded, [1, 0, 2])


def _with_rows_back(leading: Tensor, like: Tensor, rows: Rows, blocks: object) -> Any:
    shape, axis = tf.shape(like), rows.axis
    sizes = tf.concat([shape[:axis], [blocks * tf.shape(leading)[0]], shape[axis + 1 :]], 0)
    return tf.reshape(tf.transpose(leading, [1, 0, 2]), sizes)


def _of_unknown_length(result: Tensor, like: Tensor, rows: Rows) -> Any:
    # Ops that were planned for the one tensor must accept the other.
    known = dims(like)
    shape = known and [*known[: rows.axis], None, *known[rows.axis + 1 :]]
    return result if dims(result) == shape else tf.compat.v1.placeholder_with_default(result, shape)
