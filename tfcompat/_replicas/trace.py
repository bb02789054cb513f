"""Split a batch among the replicas, and trace a step on each."""

from __future__ import annotations

import contextlib
import threading
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from tfcompat import _context
from tfcompat._adapters import framework, runtime
from tfcompat._errors import InputError
from tfcompat._hooks import Hook, installed, unconverted
from tfcompat._replicas import alone, gradients, metrics, scaling
from tfcompat._replicas.results import Results
from tfcompat._strategies import is_default, scope
from tfcompat._tf import dims, flatten, is_tensor, is_variable, nest, tf

# Hooks change classes, so two threads must not install and remove them by turns.
_tracing = threading.RLock()


def on_replicas(
    strategy: Any,
    step: Callable[[Sequence[Any], Sequence[Any]], Any],
    batch: Sequence[Any],
    spread: Sequence[Any] = (),
    *,
    too_few_rows: bool = False,
    as_one_device: bool = False,
) -> Results:
    """Call ``step(rows, spread)`` on the replicas.

    ``batch`` is a flat list of tensors, of which each replica gets some rows. Of the distributed
    values in ``spread``, it gets its own part. With ``too_few_rows`` for all replicas to get one,
    the first takes the whole batch and the others only receive its updates.
    """
    count = 1 if too_few_rows else strategy.num_replicas_in_sync
    shards, shares = _split(batch, count)
    graph = tf.compat.v1.get_default_graph()
    replicas: list[_context.Replica] = []
    structures = []

    @unconverted
    def replica_step(rows: Sequence[Any], share: Any, parts: Sequence[Any]) -> list[Any]:
        # Replicas are traced one after another, in order.
        replicas.append(_context.Replica(len(replicas), count, share, as_one_device, graph))
        with _context.entered(replicas[-1]):
            result = nest.map_structure(_as_tensor, step(rows, parts))
        structure, leaves = flatten(result)
        structures.append(structure)
        return leaves

    with _tracing, installed(_hooks(strategy, replicas, count, as_one_device)):
        if count == 1:
            parts = [runtime.components(strategy, value)[0] for value in spread]
            with contextlib.nullcontext() if is_default(strategy) else alone.replica(strategy):
                values = [replica_step(batch, None, parts)]
        else:
            rows = [runtime.per_replica(strategy, column) for column in zip(*shards)]
            share = runtime.per_replica(strategy, shares) if batch else None
            leaves = runtime.run(strategy, replica_step, (rows, share, list(spread)))
            columns = [runtime.components(strategy, leaf) for leaf in leaves]
            # What all replicas got from one merge_call, such as a metric's result, comes back once.
            columns = [column * count if len(column) == 1 else column for column in columns]
            values = [[column[index] for column in columns] for index in range(count)]
    return Results(structures[0], values, shares if batch else None, strategy.num_replicas_in_sync)


def refuse_nesting(name: str) -> None:
    """Refuse a call that makes sense only outside a step."""
    if _context.current() is not None:
        raise InputError(f"{name} was called inside a step. Call it from the loop around the step.")


def _split(batch: Sequence[Any], count: int) -> tuple[list[list[Any]], list[Any]]:
    """Each replica's rows, and their fraction of all. The first replicas take the remainder."""
    if count == 1 or not batch:
        return [list(batch)], [1.0]
    total = (dims(batch[0]) or [None])[0]
    bonus = np.arange(count, dtype="int32")[::-1]
    if total is None:
        total = tf.shape(batch[0])[0]
        sizes = (total + bonus) // count
        shares = tf.unstack(tf.cast(sizes / total, tf.float32))
    else:
        sizes = (total + bonus) // count
        shares = [tf.constant(size / total, tf.float32) for size in sizes]
    columns = [tf.split(column, sizes, num=count) for column in batch]
    for column, shards in zip(batch, columns):
        for shard in shards:  # Older releases forget the other axes.
            shard.set_shape(tf.TensorShape([None]).concatenate(column.shape[1:]))
    return [list(shards) for shards in zip(*columns)], shares


def _as_tensor(leaf: Any) -> Any:
    """A tensor, or ``None`` for what has no value, such as an op."""
    if runtime.is_distributed(leaf) and not is_variable(leaf):
        leaf = runtime.components(tf.distribute.get_strategy(), leaf)[0]
    if leaf is None or isinstance(leaf, tf.Operation):
        return None
    if is_tensor(leaf):
        return leaf
    try:
        return tf.identity(tf.convert_to_tensor(leaf))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A step returned a {type(leaf).__name__}. Return tensors or numbers, alone or in "
            "tuples, lists and dicts."
        ) from error


def _hooks(
    strategy: Any, replicas: list[_context.Replica], count: int, as_one_device: bool
) -> Iterator[Hook]:
    yield scope(strategy)
    yield from runtime.trace_hooks()
    yield from framework.trace_hooks()
    yield from metrics.hooks()
    yield from gradients.hooks(strategy, replicas, count, as_one_device)
    if not is_default(strategy):
        yield from scaling.hooks(strategy)
