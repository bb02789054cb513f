"""Recognise each kind of input, and read the plain ones."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Callable

import numpy as np

from tfcompat._errors import InputError
from tfcompat._input import distributed
from tfcompat._input.base import SKIPPED, Batches, Source
from tfcompat._input.batch import Batch
from tfcompat._input.composites import Composite
from tfcompat._input.datasets import Dataset, is_dataset
from tfcompat._input.indexed import Indexed, Loading
from tfcompat._input.private import is_distributed
from tfcompat._input.stored import Stored
from tfcompat._platform.seeds import Pass
from tfcompat._platform.tf import tf

logger = logging.getLogger("tfcompat")

DEFAULT_BATCH_SIZE = 32
#: Small batches of arrays are gathered several at a time, up to this size, which is much faster.
READ_BYTES = 1 << 19


class Arrays(Source):
    """Arrays in memory or on disk, of which only a little at a time is read."""

    def __init__(self, data: Batch, batch_size: int | None, loading: Loading) -> None:
        self.data, self.batch_size = data, batch_size or DEFAULT_BATCH_SIZE
        self.loading = loading
        if loading.workers and any(isinstance(column, Stored) for column in data.arrays):
            self.loader = data
        self.steps = -(-data.rows // self.batch_size)
        self.uniform = self.steps == 1 or data.rows % self.batch_size == 0
        row = sum(map(_bytes_of_row, data.arrays))
        self._at_once = max(1, READ_BYTES // max(1, row * self.batch_size))

    def batches(self, this_pass: Pass) -> Batches:
        indices = this_pass.order(self.data.rows)
        size, start = self.batch_size, 0
        while start < self.data.rows:
            rows = slice(start, start + size * (1 if self.skipping else self._at_once))
            start = rows.stop
            if self.skipping:
                yield SKIPPED
                continue
            taken = self.data.take(rows if indices is None else indices[rows])
            structure, arrays = taken.loaded(self.loading.sparse)
            for at in range(0, len(arrays[0]), size):
                yield Batch(structure, [array[at : at + size] for array in arrays])


def _bytes_of_row(column: Any) -> int:
    if isinstance(column, Composite):
        return column.nbytes // len(column)
    return int(column.dtype.itemsize * np.prod(column.shape[1:]))


class Generated(Source):
    """A generator, or a function that returns a new one for each pass."""

    def __init__(
        self, start: Callable[[], Any], name: str, restarts: bool, loading: Loading
    ) -> None:
        self._sparse, self.loader = loading.sparse, start if loading.workers else None
        self._start, self._name, self.restarts = start, name, restarts

    def batches(self, this_pass: Pass) -> Batches:
        elements = self._start()
        if not isinstance(elements, Iterable):
            raise InputError(
                f"The function given as {self._name} returned a {type(elements).__name__}. It "
                "must return a generator of batches."
            )
        return (Batch.of_element(element, self._name, sparse=self._sparse) for element in elements)


def _is_sequence(x: object) -> bool:
    # By name, so that the Sequences of ``keras`` and ``keras_preprocessing`` count as well.
    names = {cls.__name__ for cls in type(x).__mro__}
    return bool(names & {"Sequence", "PyDataset", "Iterator"}) and hasattr(x, "on_epoch_end")


def is_arrays(x: object) -> bool:
    """Whether this is read by rows, as opposed to giving batches itself."""
    if isinstance(x, (list, tuple, Mapping, str, bytes)) or hasattr(x, "shape"):
        return True
    gives_batches = is_dataset(x) or is_distributed(x) or _is_sequence(x)
    return not (gives_batches or callable(x) or isinstance(x, Iterable))


def source_of(
    x: Any,
    y: Any = None,
    weight: Any = None,
    *,
    batch_size: int | None,
    name: str = "x",
    loading: Loading | None = None,
) -> Source:
    """Recognise the kind of input."""
    loading = loading or Loading()
    if is_arrays(x):
        data = Batch.of(x, y, weight, "the data" if name == "x" else name)
        return Arrays(data, batch_size, loading)
    if y is not None or weight is not None:
        raise InputError(
            f"y and sample_weight go with arrays, but {name} is a {type(x).__name__}. Have it "
            "give (x, y) or (x, y, sample_weight)."
        )
    if type(x).__name__.startswith("DistributedIterator"):
        raise InputError(f"{name} is an iterator. Pass the distributed dataset itself.")
    if type(x).__name__ == "DatasetCreator":
        x = tf.distribute.get_strategy().distribute_datasets_from_function(x)
    if is_dataset(x):
        return Dataset(x, batch_size, name)
    if batch_size is not None:
        logger.warning("batch_size has no effect: %s makes its own batches.", type(x).__name__)
    if is_distributed(x):
        return distributed.source_of(x, name)
    if _is_sequence(x):
        return Indexed(x, name, loading)
    if isinstance(x, Iterable):
        return Generated(lambda: x, name, not isinstance(x, Iterator), loading)
    return Generated(x, name, True, loading)
