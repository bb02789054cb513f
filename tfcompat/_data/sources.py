"""One class for each kind of input."""

from __future__ import annotations

import abc
import collections
import concurrent.futures
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Callable, Optional

import numpy as np

from tfcompat import _seeds
from tfcompat._adapters import runtime
from tfcompat._data.batch import Batch
from tfcompat._errors import InputError
from tfcompat._tf import tf

logger = logging.getLogger("tfcompat")

#: Gives a permutation of the size asked for; ``None`` keeps the order.
Order = Optional[Callable[[int], np.ndarray]]
DEFAULT_BATCH_SIZE = 32


class Source(abc.ABC):
    """Gives passes over the data."""

    #: Batches in a pass, if known.
    steps: int | None = None
    #: Known never to end.
    endless = False
    #: Known to have batches of one size only.
    uniform = False
    #: A new pass starts from the beginning.
    restarts = True

    @abc.abstractmethod
    def batches(self, order: Order) -> Iterator[Batch]:
        """One pass."""

    def notify(self, event: str) -> None:
        """Pass on ``on_epoch_begin`` or ``on_epoch_end`` to an input that has them."""


class Arrays(Source):
    """Arrays in memory or on disk, of which only a batch at a time is read."""

    def __init__(self, data: Batch, batch_size: int | None) -> None:
        self.data, self.batch_size = data, batch_size or DEFAULT_BATCH_SIZE
        self.steps = -(-data.rows // self.batch_size)
        self.uniform = self.steps == 1 or data.rows % self.batch_size == 0

    def batches(self, order: Order) -> Iterator[Batch]:
        indices = None if order is None else order(self.data.rows)
        for start in range(0, self.data.rows, self.batch_size):
            rows = slice(start, start + self.batch_size)
            yield self.data.take(rows if indices is None else indices[rows]).dense()


class Dataset(Source):
    """A ``tf.data.Dataset``, read on the host."""

    def __init__(self, dataset: Any, batch_size: int | None, name: str) -> None:
        dataset = dataset if batch_size is None else dataset.batch(batch_size)
        self._name, self._elements = name, runtime.passes(dataset)
        self._dataset, self._started = dataset, False
        size = int(runtime.evaluate([tf.data.experimental.cardinality(dataset)])[0])
        self.steps = size if size >= 0 else None
        self.endless = size == tf.data.experimental.INFINITE_CARDINALITY
        self.uniform = all(shape and shape[0] for shape in runtime.element_shapes(dataset))

    def batches(self, order: Order) -> Iterator[Batch]:
        return (Batch.of_element(element, self._name) for element in self._read())

    def _read(self) -> Iterator[Any]:
        """A TPU's host has neither our Python functions nor our files, and fails at once."""
        try:
            for element in self._elements():
                self._started = True
                yield element
        except tf.errors.OpError:
            here = None if self._started else runtime.local_passes(self._dataset)
            if here is None:
                raise
            logger.info("The TPU's host cannot read %s, so this process does.", self._name)
            self._elements, self._started = here, True
            yield from here()


class Generated(Source):
    """A generator, or a function that returns a new one for each pass."""

    def __init__(self, start: Callable[[], Any], name: str, restarts: bool) -> None:
        self._start, self._name, self.restarts = start, name, restarts

    def batches(self, order: Order) -> Iterator[Batch]:
        elements = self._start()
        if not isinstance(elements, Iterable):
            raise InputError(
                f"The function given as {self._name} returned a {type(elements).__name__}. It "
                "must return a generator of batches."
            )
        return (Batch.of_element(element, self._name) for element in elements)


class Indexed(Source):
    """A ``Sequence`` or a ``PyDataset``."""

    def __init__(self, sequence: Any, name: str, workers: int, queue_size: int) -> None:
        self._sequence, self._name = sequence, name
        self._workers, self._queue_size = workers, queue_size
        self.steps = self._length()
        self.endless = self.steps is None

    def _length(self) -> int | None:
        if hasattr(type(self._sequence), "__len__"):
            return len(self._sequence)
        return self._sequence.num_batches

    def batches(self, order: Order) -> Iterator[Batch]:
        size = self._length()  # ``on_epoch_end`` may have changed it.
        indices: Iterable[int]
        if size is None:
            indices = itertools.count()
        else:
            indices = range(size) if order is None else order(size).tolist()
        return (Batch.of_element(element, self._name) for element in self._load(indices))

    def _load(self, indices: Iterable[int]) -> Iterator[Any]:
        # Threads would draw from the seeded global generators in no fixed order.
        if self._workers < 2 or _seeds.current() is not None:
            yield from (self._sequence[index] for index in indices)
            return
        queue: collections.deque[concurrent.futures.Future[Any]] = collections.deque()
        with concurrent.futures.ThreadPoolExecutor(self._workers) as pool:
            try:
                for index in indices:
                    queue.append(pool.submit(self._sequence.__getitem__, index))
                    if len(queue) > self._queue_size:
                        yield queue.popleft().result()
                while queue:
                    yield queue.popleft().result()
            finally:
                for future in queue:
                    future.cancel()

    def notify(self, event: str) -> None:
        getattr(self._sequence, event, lambda: None)()


def is_dataset(x: Any) -> bool:
    """Whether this is a ``tf.data.Dataset``, of either API."""
    return any(cls.__name__ == "DatasetV2" for cls in type(x).__mro__)


def _is_sequence(x: Any) -> bool:
    """By name, so that the Sequences of ``keras`` and ``keras_preprocessing`` count as well."""
    names = {cls.__name__ for cls in type(x).__mro__}
    return bool(names & {"Sequence", "PyDataset", "Iterator"}) and hasattr(x, "on_epoch_end")


def is_arrays(x: Any) -> bool:
    """Whether this is read by rows, as opposed to giving batches itself."""
    if isinstance(x, (list, tuple, Mapping, str, bytes)) or hasattr(x, "shape"):
        return True
    return not (is_dataset(x) or _is_sequence(x) or callable(x) or isinstance(x, Iterable))


def source_of(
    x: Any,
    y: Any = None,
    weight: Any = None,
    *,
    batch_size: int | None,
    name: str = "x",
    workers: int = 1,
    queue_size: int = 10,
) -> Source:
    """Recognise the kind of input."""
    if is_arrays(x):
        return Arrays(Batch.of(x, y, weight, "the data" if name == "x" else name), batch_size)
    if y is not None or weight is not None:
        raise InputError(
            f"y and sample_weight go with arrays, but {name} is a {type(x).__name__}. Have it "
            "give (x, y) or (x, y, sample_weight)."
        )
    if type(x).__name__.startswith("Distributed"):
        raise InputError(f"{name} is already distributed. Pass the tf.data.Dataset itself.")
    if is_dataset(x):
        return Dataset(x, batch_size, name)
    if batch_size is not None:
        logger.warning("batch_size has no effect: %s makes its own batches.", type(x).__name__)
    if _is_sequence(x):
        return Indexed(x, name, max(workers, getattr(x, "_workers", None) or 1), queue_size)
    if isinstance(x, Iterable):
        return Generated(lambda: x, name, restarts=not isinstance(x, Iterator))
    return Generated(x, name, restarts=True)
