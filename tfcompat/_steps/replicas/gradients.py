"""Combine the replicas' gradients exactly once, and before anything clips them."""

from __future__ import annotations

import functools
from typing import Any, Callable, Sequence

from tfcompat._common.state import temporarily
from tfcompat._devices.strategies import is_default
from tfcompat._errors import InputError
from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Applied
from tfcompat._platform.protocols import Optimizer, Strategy, Variable
from tfcompat._platform.replica_context import Sharding
from tfcompat._platform.tf import has, tf


def summed_once(strategy: Strategy) -> Applied:
    """Sum and clip for the optimizers that would get it wrong, inside a ``with``."""
    return framework.before_applying(functools.partial(_apply, strategy))


def _apply(
    strategy: Strategy,
    optimizer: Optimizer,
    gradients: list[Any],
    variables: list[Variable],
    apply: Callable[[Any], Any],
    summed: bool,
) -> Any:
    replica = replica_context.current()
    if replica is None or replica.applying:
        return apply(gradients)
    _require_made_under(strategy, variables)
    if framework.applies_correctly:
        return apply(gradients)
    if replica.has_peers and not (summed or replica.sharding is Sharding.SPLIT):
        gradients = all_sum(gradients)
    with temporarily(replica, applying=True):
        return apply(framework.clip(optimizer, gradients))


def _require_made_under(strategy: Strategy, variables: list[Variable]) -> None:
    # Depending on the release, a foreign variable would get a part of its update, or several.
    for variable in map(framework.tf_variable, variables):
        if runtime.is_distributed(variable):
            foreign = runtime.strategy_of(variable) not in (None, strategy)
        else:
            foreign = not is_default(strategy) and strategy.num_replicas_in_sync > 1
        if foreign:
            raise InputError(
                f"The step trains {variable.name}, which was made under another strategy than "
                "the one it runs on. Build the model inside that strategy's scope."
            )


def scaled(gradient: Any, factor: Any) -> Any:
    """A gradient, which may be sparse or ``None``, times a number."""
    if isinstance(gradient, tf.IndexedSlices):
        values = scaled(gradient.values, factor)
        return tf.IndexedSlices(values, gradient.indices, gradient.dense_shape)
    return None if gradient is None else gradient * tf.cast(factor, gradient.dtype)


def all_sum(gradients: Sequence[Any]) -> list[Any]:
    """In a replica: each gradient, which may be sparse or ``None``, summed over the replicas."""
    present = [gradient for gradient in gradients if gradient is not None]
    if not has.stable_multi_worker and runtime.spans_workers(tf.distribute.get_strategy()):
        totals = iter([_sum_as_dense(gradient) for gradient in present])
    else:
        totals = iter(runtime.all_sum(present) if present else ())
    return [None if gradient is None else next(totals) for gradient in gradients]


def _sum_as_dense(gradient: object) -> Any:
    # Early workers cannot exchange slices of different lengths. Optimizers still get slices.
    if not isinstance(gradient, tf.IndexedSlices):
        return runtime.all_sum([gradient])[0]
    ones, shape = tf.ones_like(gradient.indices, tf.float32), gradient.dense_shape
    uses = tf.math.unsorted_segment_sum(ones, gradient.indices, shape[0])
    total, uses = (runtime.all_sum([each])[0] for each in (tf.convert_to_tensor(gradient), uses))
    rows = tf.compat.v1.where(uses > 0)[:, 0]
    return tf.IndexedSlices(tf.gather(total, rows), rows, shape)
