"""Split a batch among the replicas, and trace a step on each."""

from __future__ import annotations

import contextlib
import threading
from typing import Any, Callable, ContextManager, Iterator, List, NamedTuple, Sequence, Tuple

from tfcompat._common.state import Part, liftable_changes, state, with_thread_values
from tfcompat._devices.strategies import is_default, scope
from tfcompat._errors import InputError
from tfcompat._input import composites
from tfcompat._platform import replica_context
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Applied, all_of
from tfcompat._platform.protocols import Strategy
from tfcompat._platform.replica_context import Replica, Sharding
from tfcompat._platform.tf import default_graph, dims, flatten, is_tensor, is_variable, nest, tf
from tfcompat._portable import mode
from tfcompat._portable.draws import ReplicaDraws, TracedStep
from tfcompat._steps.replicas import (
    cores,
    gradients,
    loss_scale,
    metrics,
    python_draws,
    reductions,
    results,
    scaling,
    splitting,
    synced_batch_norm,
)
from tfcompat._steps.replicas.losses import notes
from tfcompat._steps.replicas.python_draws import PythonDraws
from tfcompat._steps.replicas.results import Results
from tfcompat._steps.replicas.rows import one_device
from tfcompat._steps.replicas.rows import step as splitting_step
from tfcompat._steps.replicas.rows.step import SplitStep

#: From a replica's number, its share, all sizes, its rows and its parts to its result's leaves.
_Step = Callable[[Any, Any, Any, Sequence[Any], Sequence[Any]], Any]
#: The replicas' values of each leaf, and their shares.
_Outcome = Tuple[Sequence[Sequence[Any]], List[Any]]
#: From a replica's rows and its parts of the other values to its result.
Step = Callable[[Sequence[Any], Sequence[Any]], Any]


_REDUCTIONS = {
    Sharding.FIRST_ONLY: reductions.FirstOnly,
    Sharding.REPEATED: reductions.Repeated,
    Sharding.SPLIT: one_device.Split,
    Sharding.PER_REPLICA: reductions.Reductions,
}


class Manner(NamedTuple):
    """How a step runs on the replicas."""

    #: It is written for one device. Otherwise the replicas' gradients are added up.
    as_one_device: bool = False
    #: The first replica takes all rows, and the others follow it.
    whole: bool = False
    #: It is a step of ``run_replica``, which may follow TensorFlow's rule for replicas in parts.
    by_rule: bool = False
    #: The numbers of its divisions by the replica count that one device would not make.
    left_out: frozenset[int] = frozenset()


class _Tracing(Part):
    outlives_reset = True

    def __init__(self) -> None:
        self.lock = threading.RLock()


def one_trace_at_a_time() -> ContextManager[object]:
    """Give the lock with which threads take turns to trace.

    Threads take turns to trace, since their models may share layers, or a 1.x graph.
    """
    return state.of(_Tracing).lock


def can_split(strategy: Strategy, rows: int) -> bool:
    """Whether each replica can get some of so many rows. A TPU's cores need equal shards."""
    replicas = strategy.num_replicas_in_sync
    return rows >= replicas and not (runtime.is_tpu(strategy) and rows % replicas)


def on_replicas(
    strategy: Strategy,
    step: Step,
    batch: Sequence[Any],
    spread: Sequence[Any],
    manner: Manner,
    split_step: SplitStep | None = None,
    traced_step: TracedStep | None = None,
    draws: PythonDraws | None = None,
) -> Results:
    """Call ``step(rows, spread)`` on the replicas.

    ``batch`` is a flat list of tensors, of which each replica gets some rows. Of the distributed
    values in ``spread``, it gets its own part, and of the others the whole. After
    ``set_deterministic``, ``traced_step`` says which step this is. A step that is written for one
    device needs a ``split_step`` to be split.
    """
    size = strategy.num_replicas_in_sync
    count, as_one_device = 1 if manner.whole else size, manner.as_one_device
    sharding, graph = _sharding(strategy, manner), default_graph()
    replicas: list[Replica] = []
    structures = []

    def replica_step(
        index: object, share: object, sizes: object, rows: Sequence[Any], parts: Sequence[Any]
    ) -> Any:
        replica = Replica(index, count, share, as_one_device, graph, sharding)
        replica.position, replica.sizes = len(replicas), sizes
        replicas.append(replica)
        if share is not None:
            replica.rows = splitting.row_count(rows[0])
            replica.has_one_row = (dims(rows[0]) or [None])[0] == 1
        if traced_step is not None:
            *parts, number = parts
            replica.draws = ReplicaDraws(traced_step, number)
        if size > 1:
            own = [part for part, value in zip(parts, spread) if runtime.is_distributed(value)]
            replica.notes = notes.LossNotes(
                replica, size, [*rows, *own], manner.by_rule, manner.left_out
            )

        def call() -> Any:
            return nest.map_structure(_as_tensor, step(rows, parts))

        with replica_context.entered(replica), liftable_changes():
            with draws.on(replica.position) if draws else contextlib.nullcontext():
                result = split_step.run(replica, rows, call) if split_step else call()
        structure, leaves = flatten(result)
        structures.append(structure)
        if replica.notes:
            replica.notes.results = leaves
        return leaves

    spread = spread if traced_step is None else [*spread, traced_step.number]
    run = _on_first if sharding in (Sharding.NONE, Sharding.FIRST_ONLY) else _on_devices
    run = _on_cores if runtime.is_tpu(strategy) else run
    with one_trace_at_a_time(), all_of(_patches(strategy, sharding, replicas, draws)):
        columns, shares = run(strategy, replica_step, batch, spread, count)
    values = [[column[index] for column in columns] for index in range(count)]
    return Results(structures[0], values, shares if batch else None, size, replicas[-1].notes)


def _sharding(strategy: Strategy, manner: Manner) -> Sharding:
    alone, tpu = strategy.num_replicas_in_sync == 1, runtime.is_tpu(strategy)
    if is_default(strategy) or (alone and tpu):
        return Sharding.NONE
    if not (alone or manner.whole):
        return Sharding.SPLIT if manner.as_one_device else Sharding.PER_REPLICA
    return Sharding.REPEATED if tpu or runtime.spans_workers(strategy) else Sharding.FIRST_ONLY


def _on_first(
    strategy: Strategy, step: _Step, batch: Sequence[Any], spread: Sequence[Any], count: int
) -> _Outcome:
    parts = [runtime.components(strategy, value)[0] for value in spread]
    (rows,) = splitting.split(batch, 1).shards
    with contextlib.ExitStack() as stack:
        if not is_default(strategy):  # The replica runs in this thread, and meets no other.
            stack.enter_context(tf.device(strategy.extended.worker_devices[0]))
            stack.enter_context(tf.distribute.ReplicaContext(strategy, tf.constant(0)))
        return [[leaf] for leaf in step(0, None, None, rows, parts)], [1.0]


def _on_devices(
    strategy: Strategy, step: _Step, batch: Sequence[Any], spread: Sequence[Any], count: int
) -> _Outcome:
    """CPU devices and GPUs, of one machine or of several."""
    size, here = strategy.num_replicas_in_sync, runtime.replicas_here(strategy)
    shards, shares, sizes = splitting.split(batch, count)
    indices = iter(here)  # Replicas are traced one after another, in order.

    def ours(column: Sequence[Any]) -> Any:
        values = [column[index % count] for index in here]
        return runtime.per_replica(strategy, values) if values[1:] else values[0]

    @unconverted
    @with_thread_values  # Each replica has a thread of its own, which our patches must reach.
    def on_device(share: object, rows: Sequence[Any], parts: Sequence[Any]) -> Any:
        index = next(indices)
        leaves = step(index, share, sizes, rows, parts)
        return leaves if len(here) == size else results.gather(leaves, index % count, count)

    rows = [ours(column) for column in zip(*shards)]
    share = ours(shares) if batch and count > 1 else None
    leaves = runtime.run(strategy, on_device, (share, rows, list(spread)))
    if len(here) < size:
        return [[runtime.components(strategy, v)[0] for v in each] for each in leaves], shares
    # What all replicas got from one merge_call, such as a metric's result, comes back once.
    return [(runtime.components(strategy, leaf) * count)[:count] for leaf in leaves], shares


def _on_cores(
    strategy: Strategy, step: _Step, batch: Sequence[Any], spread: Sequence[Any], count: int
) -> _Outcome:
    size = strategy.num_replicas_in_sync
    parts = [runtime.components(strategy, value) for value in spread]
    columns = [(list(each) * size)[:size] for each in (*cores.split(batch, count), *parts)]

    def on_core(inputs: Sequence[Any]) -> Any:
        index = tf.distribute.get_replica_context().replica_id_in_sync_group
        share = tf.constant(1 / count) if batch and count > 1 else None
        sizes = share if share is None else tf.fill([count], splitting.row_count(inputs[0]))
        return step(index, share, sizes, inputs[: len(batch)], inputs[len(batch) :])

    dtypes = [value.dtype for value in (*batch, *(each[0] for each in parts))]
    return cores.run(strategy, on_core, columns, dtypes), [1 / count] * count


def _as_tensor(leaf: object) -> Any:
    """A tensor, or ``None`` for what has no value, such as an op."""
    if runtime.is_distributed(leaf) and not is_variable(leaf):
        leaf = runtime.components(tf.distribute.get_strategy(), leaf)[0]
    if leaf is None or isinstance(leaf, tf.Operation):
        return None
    if is_tensor(leaf) or composites.is_composite(leaf):
        return leaf
    try:
        return tf.identity(tf.convert_to_tensor(leaf))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A step returned a {type(leaf).__name__}. Return tensors or numbers, alone or in "
            "tuples, lists and dicts."
        ) from error


def _patches(
    strategy: Strategy, sharding: Sharding, replicas: list[Replica], draws: PythonDraws | None
) -> Iterator[Applied]:
    yield scope(strategy)
    yield from runtime.trace_patches()
    yield from framework.trace_patches()
    yield metrics.patches.applied()
    yield from loss_scale.patches()
    yield gradients.summed_once(strategy)
    yield from mode.trace_patches()
    if sharding in _REDUCTIONS:
        yield reductions.patches.applied(_REDUCTIONS[sharding](strategy, replicas))
    if sharding is Sharding.SPLIT:
        yield from (group.applied(strategy=strategy) for group in splitting_step.GROUPS)
    if sharding is Sharding.PER_REPLICA:
        yield from synced_batch_norm.patches(strategy)
    if draws:
        yield python_draws.patches.applied(draws)
    if strategy.num_replicas_in_sync > 1:
        yield scaling.patches.applied(strategy=strategy)
        yield from notes.patches()
