"""Run a batch that cannot be split on all replicas, and count it once.

A TPU's cores run one program, and a cluster's workers must meet in every step, so none can stay
idle. Each gets the whole batch, and all but the first add zeros to sums and to metrics.
"""

from __future__ import annotations

import contextlib
import functools
from itertools import cycle
from typing import Any, Callable, Iterator

from tfcompat._platform import replica_context
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.generations import runtime
from tfcompat._platform.patching import Applied, Patch, instead, wrap, wrap_each
from tfcompat._platform.protocols import Strategy, Variable
from tfcompat._platform.replica_context import Replica, merging
from tfcompat._platform.tf import is_variable, tf
from tfcompat._steps.replicas.gradients import scaled


def patches(strategy: Strategy, replicas: list[Replica]) -> Iterator[Applied]:
    """Patches on the strategy's reductions, and on variables that each replica adds to."""
    extended = strategy.extended
    reduce_to = functools.partial(_reduce_to, strategy, replicas, extended.reduce_to)

    def batch_reduce_to(reduce_op: object, value_destination_pairs: Any, *a: Any, **kw: Any) -> Any:
        return [reduce_to(reduce_op, *pair) for pair in value_destination_pairs]

    reducers: dict[str, Callable[..., Any]] = {
        "reduce_to": reduce_to,
        "batch_reduce_to": batch_reduce_to,
    }
    yield wrap_each(
        Patch.REDUCE_REPEATED_BATCH, lambda target: instead(reducers[target.name]), on=[extended]
    )
    yield wrap(Patch.MERGE_REPEATED_BATCH, _merge_call)
    yield wrap_each(
        Patch.TALLY_REPEATED_BATCH, lambda target: functools.partial(_tally, target.name)
    )


def _merge_call(
    merge_call: Callable[..., Any],
    context: object,
    merge_fn: Callable[..., Any],
    args: Any = (),
    kwargs: Any = None,
) -> Any:
    @unconverted
    def merge(*args: Any, **kwargs: Any) -> Any:
        with merging.set_to(True):
            return merge_fn(*args, **kwargs)

    return merge_call(context, merge, args, kwargs)


def _if_first(replica: Replica, value: Any, otherwise: Any = None) -> Any:
    first = tf.cast(tf.equal(replica.index, 0), value.dtype)
    return scaled(value, first) if otherwise is None else value * first + otherwise * (1 - first)


def _reduce_to(
    strategy: Strategy,
    replicas: list[Replica],
    reduce_to: Callable[..., Any],
    reduce_op: object,
    value: object,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """A variable, such as a metric's state, holds a true part on each replica."""
    if is_variable(value):
        return reduce_to(reduce_op, value, *args, **kwargs)
    parts = []
    devices = [None] if runtime.is_tpu(strategy) else strategy.extended.worker_devices
    for replica, part, device in zip(replicas, cycle(runtime.components(strategy, value)), devices):
        with tf.device(device) if device else contextlib.nullcontext():
            parts.append(_if_first(replica, part))
    value = runtime.per_replica(strategy, parts) if parts[1:] else parts[0]
    return reduce_to(tf.distribute.ReduceOp.SUM, value, *args, **kwargs)


def _tally(
    method: str, assign: Callable[..., Any], variable: Variable, *args: Any, **kwargs: Any
) -> Any:
    replica = replica_context.current()
    if replica is None or variable.aggregation.name != "SUM" or runtime.is_mirrored(variable):
        with merging.set_to(False):  # A tally's new value is divided by the true count.
            return assign(variable, *args, **kwargs)
    value, *rest = args or [kwargs.pop("value" if "value" in kwargs else "delta")]
    before = tf.convert_to_tensor(variable) if method == "assign" else None
    value = _if_first(replica, tf.convert_to_tensor(value, variable.dtype), before)
    return assign(variable, value, *rest, **kwargs)
