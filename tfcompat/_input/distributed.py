"""Read a dataset that the user has distributed."""

from __future__ import annotations

from tfcompat._input import joining, private
from tfcompat._input.base import Source
from tfcompat._input.datasets import Dataset
from tfcompat._input.shares import Shared
from tfcompat._platform.generations import runtime


def source_of(x: object, name: str) -> Source:
    """The Dataset of whole batches, where reading that costs no more."""
    strategy, whole, shards = private.parts_of(x)
    spans = runtime.spans_workers(strategy)
    if whole is not None and (not spans or private.is_sharded_by_batch(whole)):
        return Dataset(whole, None, name)
    own = joining.source_of(shards, name)
    return Shared(own, strategy, name) if spans else own
