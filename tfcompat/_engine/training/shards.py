"""A TPU's cores take shards of one size, so a batch must divide among them."""

from __future__ import annotations

import logging
from typing import Iterator

from tfcompat._engine.input.batch import Batch
from tfcompat._errors import InputError

logger = logging.getLogger("tfcompat")


def divisible(batches: Iterator[Batch], cores: int, drop: bool) -> Iterator[Batch]:
    """Cut off the rows that do not divide. Unless they are dropped, they follow as a batch."""
    dropped = 0
    for index, batch in enumerate(batches):
        rest = batch.rows % cores
        if batch.rows > rest:
            yield batch.take(slice(batch.rows - rest))
        elif drop and index == 0:
            raise InputError(
                f"A batch of {rest} row(s) cannot feed {cores} TPU cores. Use a batch size that "
                f"is a multiple of {cores}."
            )
        if drop:
            dropped += rest
        elif rest:
            yield batch.take(slice(-rest, None))
    if dropped:
        logger.warning(
            "Dropped %d row(s) this epoch: the TPU's %d cores need equal shards.", dropped, cores
        )
