"""Run a step on the first replica only, for a batch that cannot be split.

An empty shard would put NaN into batch norm, and a padded one would count in the metrics. So the
step runs as on one device, and its updates are written to every copy of each variable.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator

from tfcompat._platform import replica_context
from tfcompat._platform.generations import runtime
from tfcompat._platform.patching import Applied, Patch, all_of, wrap_each
from tfcompat._platform.protocols import Strategy, Variable
from tfcompat._platform.tf import default_graph, tf


@contextlib.contextmanager
def replica(strategy: Strategy) -> Iterator[None]:
    """A replica context in this thread, in which a reduction has one participant."""
    device = strategy.extended.worker_devices[0]
    with all_of(_patches(strategy)), tf.device(device):
        with tf.distribute.ReplicaContext(strategy, tf.constant(0)):
            yield


def _patches(strategy: Strategy) -> Iterator[Applied]:
    reducers: dict[str, Callable[..., Any]] = {
        "reduce_to": _reduce_to,
        "batch_reduce_to": _batch_reduce_to,
    }
    yield wrap_each(
        Patch.REDUCE_ON_FIRST_REPLICA, lambda target: reducers[target.name], on=[strategy.extended]
    )
    yield wrap_each(
        Patch.ASSIGN_ALL_COPIES,
        lambda target: functools.partial(_assign_all_copies, strategy, target.name),
    )


def _reduce_to(
    reduce_to: Callable[..., Any], reduce_op: object, value: object, *args: Any, **kw: Any
) -> Any:
    """Only values that exist on every replica, such as a metric's state, have parts to reduce."""
    return reduce_to(reduce_op, value, *args, **kw) if runtime.is_distributed(value) else value


def _batch_reduce_to(
    _: object, reduce_op: object, value_destination_pairs: Any, *a: Any, **kw: Any
) -> Any:
    return [value for value, _ in value_destination_pairs]


def _assign_all_copies(
    strategy: Strategy,
    method: str,
    assign: Callable[..., Any],
    variable: Variable,
    *args: Any,
    **kwargs: Any,
) -> Any:
    is_tally = variable.aggregation.name == "SUM" and not runtime.is_mirrored(variable)
    if is_tally or replica_context.current() is None:
        return assign(variable, *args, **kwargs)
    kwargs.pop("name", None)  # It may be exact, and so fit one op only.
    results = []
    with default_graph().colocate_with(None, ignore_existing=True):
        for copy in runtime.components(strategy, variable):
            with tf.device(copy.device):
                results.append(getattr(copy, method)(*args, **kwargs))
    return results[0]
