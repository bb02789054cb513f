"""Join the batches of this process's replicas into one.

A step is traced for whole batches, and splits them again.
"""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Sequence

import numpy as np

from tfcompat._errors import InputError
from tfcompat._input import composites
from tfcompat._input.base import Batches, Source
from tfcompat._input.batch import NO_ROWS, Batch
from tfcompat._input.datasets import Dataset
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.generations import runtime
from tfcompat._platform.seeds import Pass
from tfcompat._platform.tf import dims, has, nest, tf


def source_of(shards: Sequence[tuple[Any, int]], name: str) -> Source:
    """Read Datasets of batches for one replica, each for so many replicas."""
    sources = [(Dataset(dataset, None, name), count) for dataset, count in shards]
    if len(shards) == 1:
        (dataset, count), (source, _) = shards[0], sources[0]
        if count == 1:
            return source
        # Joining in the pipeline reads ahead, and its ops must move no seed.
        if has.seeds_count_random_ops and source.may_gather() and _has_one_shape(dataset):
            with runtime.device_scope_of(dataset):
                return Dataset(_joined_in_pipeline(dataset, count), None, name)
    return Joined(sources, name)


class Joined(Source):
    """Joins the batches in Python."""

    def __init__(self, shards: Sequence[tuple[Source, int]], name: str) -> None:
        self._shards, self._name = shards, name
        self.endless = any(source.endless for source, _ in shards)
        steps = [-(-source.steps // count) for source, count in shards if source.steps is not None]
        self.steps = max(steps) if len(steps) == len(shards) else None

    def may_gather(self) -> bool:
        return all(source.may_gather() for source, _ in self._shards)

    def batches(self, this_pass: Pass) -> Batches:
        with contextlib.ExitStack() as stack:
            passes = [
                (stack.enter_context(contextlib.closing(source.batches(this_pass))), count)
                for source, count in self._shards
            ]
            while True:
                parts = [part for each, count in passes for part in itertools.islice(each, count)]
                if not parts:
                    return
                yield joined(parts, self._name)


def joined(parts: Sequence[Batch], name: str) -> Batch:
    """Make one batch of the rows of these."""
    parts = [part for part in parts if part.arrays]
    if len(parts) < 2:
        return parts[0] if parts else NO_ROWS
    columns = list(zip(*(part.arrays for part in parts)))
    for column in columns:
        shapes = {each.shape[1:] for each in column}
        if len(shapes) > 1 and not composites.is_sparse(column[0]):
            raise InputError(
                f"In one step, the replicas' batches of {name} have examples of the shapes "
                f"{sorted(shapes)}, so they make no single batch. Pad them to one fixed length, "
                "or keep them ragged."
            )
    return Batch(parts[0].structure, [composites.joined(column) for column in columns])


def _has_one_shape(dataset: Any) -> bool:
    """Whether its elements are dense batches that can differ only in their number of rows."""
    specs = nest.flatten(dataset.element_spec)
    shapes = [isinstance(spec, tf.TensorSpec) and dims(spec) for spec in specs]
    return all(shape and None not in shape[1:] for shape in shapes)


def _joined_in_pipeline(dataset: Any, count: int) -> Any:
    """Make a Dataset in which each batch has the rows of so many of this one's."""
    specs = nest.flatten(dataset.element_spec)

    @unconverted
    def as_matrices(*element: object) -> Any:
        columns = nest.flatten(element)
        rows = [tf.shape(column)[0] for column in columns]
        shapes = ([each, int(np.prod(spec.shape[1:]))] for each, spec in zip(rows, specs))
        return (tf.stack(rows), *map(tf.reshape, columns, shapes))

    @unconverted
    def as_batch(rows: Any, *padded: Any) -> Any:
        # A part whose columns differ in length goes on alone, so that it is refused as any batch.
        is_torn = tf.cast(tf.reduce_any(tf.not_equal(rows, rows[:, :1]), 1), tf.int32)
        first_torn = tf.one_hot(tf.argmax(is_torn), tf.shape(rows)[0], dtype=tf.int32)
        rows = tf.where(tf.reduce_max(is_torn) > 0, rows * first_torn[:, None], rows)
        columns = map(_without_padding, padded, tf.unstack(rows, len(specs), 1), specs)
        return nest.pack_sequence_as(dataset.element_spec, list(columns))

    padding = tuple(tf.zeros([], dtype) for dtype in [tf.int32, *(spec.dtype for spec in specs)])
    groups = dataset.map(as_matrices).padded_batch(count, padding_values=padding)
    return groups.map(as_batch).prefetch(1)


def _without_padding(parts: Any, rows: Any, spec: Any) -> Any:
    is_row = tf.sequence_mask(rows, tf.shape(parts)[1])
    shape = [tf.reduce_sum(rows), *spec.shape[1:]]
    return tf.reshape(tf.cond(tf.reduce_all(is_row), lambda: parts, lambda: parts[is_row]), shape)
