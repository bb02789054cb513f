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
        self.prefetches, self.is_remote = runtime.prefetches(dataset), runtime.is_remote(dataset)
        self.has_sound_rows = runtime.makes_batches(dataset)
        #: That of all batches, once one has shown that they are dense.
        self._structure: Any = None

    def may_gather(self) -> bool:
        return self.prefetches or not runtime.sees_steps(self._dataset)

    def batches(self, this_pass: Pass) -> Batches:
        try:
            yield from self._pass()
        except tf.errors.OpError:
            # A TPU's host has neither our Python functions nor our files, and fails at once.
            here = None if self._started else runtime.local_passes(self._dataset)
            if here is None:
                raise
            logger.info("The TPU's host cannot read %s, so this process does.", self._name)
            self._elements, self._started = here, True
            self.element_spec, self.is_remote = None, False
            yield from self._pass()

    def _pass(self) -> Batches:
        feed = self.feed = Feed(self._elements())
        try:
            for batch in self._batches_of(feed.iterator):
                self._started = True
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
        while self._structure is None:
            element = next(elements, None)
            if element is None:
                return
            batch = Batch.of_element(element, self._name, owned=True)
            if batch.arrays and not any(map(composites.is_composite, batch.arrays)):
                self._structure = batch.structure
            yield batch
        for columns in runtime.dense_columns(elements, self.holds):
            yield Batch.of_columns(self._structure, columns, self._name)
