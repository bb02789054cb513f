"""Read a ``tf.data.Dataset``, in turns with a compiled loop that reads the same iterator."""

from __future__ import annotations

import logging
import threading
from typing import Any, Iterator

from tfcompat._input import composites
from tfcompat._input.base import Batches, Feed, Source
from tfcompat._input.batch import Batch
from tfcompat._platform.generations import runtime
from tfcompat._platform.seeds import Pass
from tfcompat._platform.tf import tf

logger = logging.getLogger("tfcompat")


def is_dataset(x: object) -> bool:
    """Whether this is a ``tf.data.Dataset``, of either API."""
    return any(cls.__name__ == "DatasetV2" for cls in type(x).__mro__)


def _free_later(spent: Iterator[Any]) -> None:
    # Freeing an iterator that has just been busy waits for its autotuner, for up to 0.1 s.
    timer = threading.Timer(0.25, id, [spent])
    timer.daemon = True
    timer.start()


class Dataset(Source):
    """Its batches share their memory with TensorFlow's tensors."""

    def __init__(self, dataset: Any, batch_size: int | None, name: str) -> None:
        with runtime.device_scope_of(dataset):
            dataset = dataset if batch_size is None else dataset.batch(batch_size)
            size = int(runtime.evaluate([tf.data.experimental.cardinality(dataset)])[0])
        self._name, self._elements = name, runtime.passes(dataset)
        self._dataset, self._started = dataset, False
        self.steps = size if size >= 0 else None
        self.endless = size == tf.data.experimental.INFINITE_CARDINALITY
        self.uniform = all(shape and shape[0] for shape in runtime.element_shapes(dataset))
        self.element_spec = runtime.spec_for_loops(dataset)
        self.prefetches = runtime.prefetches(dataset)

    def batches(self, this_pass: Pass) -> Batches:
        if self.element_spec is None:
            yield from self._batches_of(self.elements())
            return
        feed = self.feed = Feed(self._elements())
        try:
            for batch in self._batches_of(feed.iterator):
                yield batch
                while feed.returned:
                    yield Batch.of_columns(*feed.returned.pop(), self._name)
                if feed.ended:
                    break
            _free_later(feed.iterator)
        finally:
            feed.iterator = None

    def _batches_of(self, elements: Iterator[Any]) -> Batches:
        # All elements have one structure, so dense ones are taken apart only once.
        for element in elements:
            batch = Batch.of_element(element, self._name, owned=True)
            yield batch
            if batch.arrays and not any(map(composites.is_composite, batch.arrays)):
                for columns in runtime.dense_columns(elements):
                    yield Batch.of_columns(batch.structure, columns, self._name)
                return

    def elements(self) -> Iterator[Any]:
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
