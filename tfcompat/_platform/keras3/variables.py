"""Make Keras 3's variables and seeds work under a strategy."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from tfcompat._platform import replica_context
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Variable
from tfcompat._platform.runtime_base import Runtime
from tfcompat._platform.tf import is_tensor, tf

in_scope = Patches(Span.SCOPE, when="keras3")
patches = Patches(Span.TRACE, when="keras3")


@patches.wrap(
    "keras.src.backend:Variable._direct_assign",
    reason="Each replica would keep its own statistics of batch norm, and its own metrics.",
    link="https://github.com/keras-team/keras/issues/19891",
)
def _keep_copies_equal(
    runtime: Runtime, assign: Callable[..., None], variable: Variable, value: object
) -> None:
    """Keep mirrored variables equal, whatever aggregation this version gave them.

    Left alone, each replica keeps its own batch-norm statistics. Before 3.9 it also keeps
    its own metrics, or adds the total so far once per replica.
    """
    replica, mirrored = replica_context.current(), variable._value
    if not (replica and replica.has_peers and runtime.is_mirrored(mirrored)):
        return assign(variable, value)
    value = tf.cast(value, mirrored.dtype)
    if replica.follower and not replica.follower.is_away:
        pass  # The op gets the whole value.
    elif any(variable is each for metric in replica.metrics for each in metric.variables):
        own = tf.convert_to_tensor(mirrored)
        value = own + runtime.all_sum([value - own])[0]
    elif value.dtype.is_floating and not variable.trainable and not replica.applying:
        (value,) = runtime.all_sum([value / replica.count])
    elif variable.trainable and not replica.applying:
        replica.notes.assigned.append(value)
    # The rest are counters, seeds and constrained weights: the same on every replica.
    tf.raw_ops.AssignVariableOp(resource=mirrored.handle, value=value)  # This replica's copy.
    return None


@in_scope.wrap(
    "keras.src.backend:Variable._map_aggregation",
    reason="Keras 3.7 asks for the mean of a seed, so no `Dropout` can be made under a strategy.",
    when="variable_aggregation",
    link="https://github.com/keras-team/keras/issues/20611",
)
def _no_mean_of_integers(map_aggregation: Callable[..., Any], variable: Variable, name: str) -> Any:
    is_integer = "int" in str(variable.dtype)
    return map_aggregation(
        variable, "only_first_replica" if is_integer and name == "mean" else name
    )


@in_scope.wrap(
    "tensorflow.python.ops.collective_ops:{broadcast_send,broadcast_recv}",
    reason="Workers cannot send a seed in uint32.",
)
def _signed_broadcast(broadcast: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    if not any(each is tf.uint32 for each in args):
        return broadcast(*args, **kwargs)
    values = (tf.cast(each, tf.int64) if is_tensor(each) else each for each in args)
    return tf.cast(
        broadcast(*(tf.int64 if v is tf.uint32 else v for v in values), **kwargs), tf.uint32
    )


@patches.wrap(
    "keras.src.backend:Variable.__init__",
    reason="A mirrored variable cannot be initialised in the graph of a step.",
)
def _create_outside_graph(init: Callable[..., None], *args: object, **kwargs: object) -> None:
    with tf.init_scope() if tf.distribute.has_strategy() else contextlib.nullcontext():
        init(*args, **kwargs)


@patches.wrap(
    "tf.keras.random.SeedGenerator.next",
    reason="The generator's state is mirrored, so every replica would draw the same mask.",
)
def _seed_generator_per_replica(
    next_seed: Callable[..., Any], *args: object, **kwargs: object
) -> Any:
    seed, replica = next_seed(*args, **kwargs), replica_context.current()
    if replica is None or replica.count == 1:
        return seed
    return seed + tf.cast(replica.index * tf.constant([1_000_003, 0]), seed.dtype)
