"""Read the arguments about validation."""

from __future__ import annotations

from collections.abc import Container
from numbers import Real
from typing import Callable

from tfcompat._common import checks
from tfcompat._errors import InputError
from tfcompat._input import sources
from tfcompat._input.base import Source
from tfcompat._input.batch import Batch, unpack
from tfcompat._input.datasets import is_dataset
from tfcompat._input.indexed import Loading
from tfcompat._platform.generations import runtime


def split(training: Source, fraction: object, batch_size: int | None) -> tuple[Source, Source]:
    """Hold out the last rows, before any shuffling, as Keras does."""
    if not isinstance(fraction, Real) or not 0 < float(fraction) < 1:
        raise InputError(f"validation_split must lie between 0 and 1, not {fraction!r}.")
    if not isinstance(training, sources.Arrays):
        raise InputError("validation_split works on arrays only. Pass validation_data instead.")
    data = training.data
    boundary = int(data.rows * (1 - float(fraction)))
    if not 0 < boundary < data.rows:
        raise InputError(
            f"validation_split={fraction} of {data.rows} row(s) leaves no rows on one side. "
            "Give more data or another fraction."
        )
    return (
        sources.Arrays(data.take(slice(boundary)), training.batch_size, training.loading),
        sources.Arrays(
            data.take(slice(boundary, None)), batch_size or training.batch_size, training.loading
        ),
    )


def source_of(
    data: object,
    batch_size: int | None,
    training_batch: Batch,
    fit_batch_size: int | None,
    loading: Loading,
) -> Source:
    """The source for ``validation_data``. ``batch_size`` is ``validation_batch_size``."""
    x, y, weight = unpack(data, "validation_data")
    if batch_size is None and sources.is_arrays(x):
        batch_size = fit_batch_size or training_batch.rows
    elif batch_size is None and is_dataset(x):
        # Whether fit's batch_size applies shows in the rank: batches have the training rank.
        shape = runtime.element_shapes(x)[0]
        if shape is None or len(shape) < training_batch.arrays[0].ndim:
            batch_size = fit_batch_size
    return sources.source_of(
        x, y, weight, batch_size=batch_size, name="validation_data", loading=loading
    )


def schedule(frequency: object) -> Callable[[int], bool]:
    """Whether to validate after an epoch, counted from 0."""
    if isinstance(frequency, Container) and not isinstance(frequency, str):
        return lambda epoch: epoch + 1 in frequency
    every = checks.count("validation_freq", frequency)
    return lambda epoch: (epoch + 1) % every == 0
