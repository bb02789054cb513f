"""Combine the replicas' gradients exactly once, and before anything clips them."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator, Sequence

from tfcompat._backend import replica_context
from tfcompat._backend.generations import framework, runtime
from tfcompat._backend.patches import Applied, Patch, wrap
from tfcompat._backend.protocols import Optimizer, Strategy, Tape, Variable
from tfcompat._backend.replica_context import Replica
from tfcompat._backend.tf import default_graph, has, is_variable, nest, tf
from tfcompat._common.state import temporarily
from tfcompat._devices.strategies import is_default
from tfcompat._engine.replicas.sums import sums_in
from tfcompat._errors import InputError


def patches(strategy: Strategy, replicas: list[Replica], template: Replica) -> Iterator[Applied]:
    """Patches on tapes, optimizers and the strategy's reduction, for replicas like ``template``."""
    if template.averages:
        yield wrap(Patch.WHOLE_BATCH_GRADIENT, _gradient_of_whole_batch)
    takes_over = template.averages or not framework.applies_correctly
    yield from framework.before_applying(functools.partial(_apply, strategy, takes_over))
    if template.has_peers:
        yield wrap(Patch.FORCE_MERGE_CALL, lambda _: True, on=[strategy.extended])
    if takes_over and template.has_peers:
        skip = functools.partial(_skip_repeated_sum, replicas)
        yield wrap(Patch.SKIP_REPEATED_SUM, skip, on=[strategy.extended])


def _gradient_of_whole_batch(
    gradient: Callable[..., Any],
    tape: Tape,
    target: Any,
    sources: Any,
    output_gradients: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Give every replica the gradient that one device would get, so the step can clip it."""
    replica, variables = replica_context.current(), nest.flatten(sources)
    if not (
        replica
        and all(map(is_variable, variables))  # Not so for a gradient penalty.
        and default_graph() is replica.graph  # Replicas cannot meet in a loop.
    ):
        return gradient(tape, target, sources, output_gradients, *args, **kwargs)

    targets, weights = [], []
    losses = [tf.convert_to_tensor(loss) for loss in nest.flatten(target)]
    given = [None] * len(losses) if output_gradients is None else nest.flatten(output_gradients)
    for loss, seed in zip(losses, given):
        # Everything counts by this replica's share, and sums get the rest of their weight too.
        sums = [(term, factor * (1 - replica.share)) for term, factor in sums_in(loss)]
        for term, weight in [(loss, replica.share), *sums]:
            base = tf.ones_like(term) if seed is None else tf.cast(seed, term.dtype)
            targets.append(term)
            weights.append(base * tf.cast(weight, term.dtype))
    own = gradient(tape, targets, variables, weights, *args, **kwargs)
    combined = _all_sum(own)
    replica.combined.update((id(v), g) for v, g in zip(variables, combined))
    return nest.pack_sequence_as(sources, combined)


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
    if replica.has_peers and not summed:
        pending = [
            i for i, variable in enumerate(variables) if id(variable) not in replica.combined
        ]
        own = [gradients[index] for index in pending]
        if replica.averages:
            own = [scaled(gradient, replica.share) for gradient in own]
        for index, total in zip(pending, _all_sum(own)):
            gradients[index] = total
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


def _all_sum(gradients: Sequence[Any]) -> list[Any]:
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
    """Skip the sum that an optimizer, or the step itself, asks for after ours."""
    pairs = list(value_destination_pairs)
    values, strategy = [value for value, _ in pairs], tf.distribute.get_strategy()
    combined = {id(gradient) for gradient in replicas[0].combined.values()}
    if replicas[0].applying or all(
        id(runtime.components(strategy, value)[0]) in combined for value in values
    ):
        return [runtime.as_mirrored(value) for value in values]
    return reduce(reduce_op, pairs, *args, **kwargs)
