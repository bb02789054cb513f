"""What all kinds of input provide."""

from __future__ import annotations

import abc
from typing import Any, Generator, Sequence

from tfcompat._input.batch import Batch
from tfcompat._input.cluster_sync import checksum_of
from tfcompat._input.independence import is_independent
from tfcompat._input.trail import Trail
from tfcompat._model_state import reach
from tfcompat._platform.seeds import Pass

Batches = Generator[Batch, None, None]
#: Stands for a batch that was not read.
SKIPPED = Batch(None, [])


class Feed:
    """A pass over a Dataset, from which a compiled loop takes batches too."""

    def __init__(self, iterator: Any) -> None:
        self.iterator = iterator
        #: The structure and columns of each batch that was taken but not run, the earliest last.
        self.returned: list[tuple[Any, list[Any]]] = []
        #: The loop has met the end of the pass.
        self.ended = False

    @property
    def is_open(self) -> bool:
        """Whether the batch that is due next is the iterator's to give."""
        return self.iterator is not None and not (self.returned or self.ended)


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
    #: Set while batches are only counted off. A source that can, gives ``SKIPPED`` then.
    skipping = False
    #: Follows its random generators, once ``start_trail`` has been called.
    trail: Trail | None = None
    #: Describes its elements, if a compiled loop can read them, through the ``feed`` of each pass.
    element_spec: Any = None
    feed: Feed | None = None
    #: It lies on another machine.
    is_remote = False
    #: Set by a feeder that needs no values: the columns then stay in TensorFlow, as ``Held``.
    holds = False
    #: Each batch is known to have rows, and as many in each column.
    has_sound_rows = False
    #: It makes its batches before they are asked for, so they cannot depend on the last step.
    prefetches = False
    #: The user's object that makes the batches, if they are worth loading while a step runs.
    loader: object = None
    _search: reach.Search | None = None
    #: Each worker of a cluster gets all rows of each batch.
    same_on_all_workers = True
    #: The strategy of the step that takes the batches, once that is known.
    runs_on: Any = None

    @abc.abstractmethod
    def batches(self, this_pass: Pass) -> Batches:
        """One pass. Closing it frees what it holds."""

    def checksum(self, batch: Batch) -> int:
        """Tells one of its batches from another, alike on all workers."""
        return checksum_of(batch.arrays)

    def completed(self, batch: Batch) -> Batch:
        """One of its batches with the rows of all workers, for a step that is not split."""
        return batch

    def may_read_ahead(self, callbacks: Sequence[object]) -> bool:
        """Whether loading early is worth it, and changes no batch whatever these callbacks do."""
        self._search = self._search or reach.Search(self.loader)
        return self.loader is not None and is_independent(self._search, callbacks)

    def may_gather(self) -> bool:
        """Whether reading several batches before the first of them has run changes none."""
        return True

    def start_trail(self) -> None:
        """Keep a ``trail``, if batches can be skipped that would have drawn random numbers."""

    def notify(self, event: str, this_pass: Pass) -> None:
        """Pass on ``on_epoch_begin`` or ``on_epoch_end`` to an input that has them."""
