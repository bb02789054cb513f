"""Combine the replicas' gradients exactly once, and before anything clips them."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator, Sequence

from tfcompat._common.state import temporarily
from tfcompat._devices.strategies import is_default
from tfcompat._errors import InputError
from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Applied, Patch, wrap
from tfcompat._platform.protocols import Optimizer, Strategy, Variable
from tfcompat._platform.replica_context import Replica
from tfcompat._platform.tf import has, tf


def patches(strategy: Strategy, replicas: list[Replica], template: Replica) -> Iterator[Applied]:
    """Patches on tapes, optimizers and the strategy's reduction, for replicas like ``template``."""
    takes_over = not framework.applies_correctly
    yield from framework.before_applying(functools.partial(_apply, strategy, takes_over))
    if template.has_peers:
        yield wrap(Patch.FORCE_MERGE_CALL, lambda _: True, on=[strategy.extended])
    if takes_over and template.has_peers and not template.is_split:
        skip = functools.partial(_skip_repeated_sum, replicas)
        yield wrap(Patch.SKIP_REPEATED_SUM, skip, on=[strategy.extended])


def _apply(
    strategy: Strategy,
    takes_over: bool,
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
    if not takes_over:
        return apply(gradients)
    if replica.has_peers and not (summed or replica.is_split):
        gradients = all_sum(gradients)
    with temporarily(replica, applying=True):
        return apply(framework.clip(optimizer, gradients))


def _require_made_under(strategy: Strategy, variables: list[Variable]) -> None:
    """Depending on the release, a foreign variable would get a part of its update, or several."""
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


def _sum_as_dense(gradient: Any) -> Any:
    """Early workers cannot exchange slices of different lengths. Optimizers still get slices."""
    if not isinstance(gradient, tf.IndexedSlices):
        return runtime.all_sum([gradient])[0]
    ones, shape = tf.ones_like(gradient.indices, tf.float32), gradient.dense_shape
    uses = tf.math.unsorted_segment_sum(ones, gradient.indices, shape[0])
    total, uses = (runtime.all_sum([each])[0] for each in (tf.convert_to_tensor(gradient), uses))
    rows = tf.compat.v1.where(uses > 0)[:, 0]
    return tf.IndexedSlices(tf.gather(total, rows), rows, shape)


def _skip_repeated_sum(
    replicas: list[Replica],
    reduce: Callable[..., Any],
    reduce_op: object,
    value_destination_pairs: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Skip the sum that an optimizer asks for after ours."""
    pairs = list(value_destination_pairs)
    if replicas[0].applying:
        return [runtime.as_mirrored(value) for value, _ in pairs]
    return reduce(reduce_op, pairs, *args, **kwargs)
