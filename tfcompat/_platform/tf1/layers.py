"""Make Keras layers in a 1.x graph behave as they do in a ``tf.function``.

In a graph, a layer keeps the losses and updates of every call that it ever had, on all replicas.
While we trace, ``losses`` covers the last call on this replica, and updates simply happen.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

from tfcompat._common.state import PerThread, temporarily
from tfcompat._platform import replica_context
from tfcompat._platform.patching import Applied, Classes, Patches, Span, all_of
from tfcompat._platform.protocols import Layer, Variable
from tfcompat._platform.stepless.nesting import layers_within
from tfcompat._platform.tf import default_graph, nest, private, tf

_backend = private("keras.backend")
#: Within the outermost call of a layer: its frozen layers, and its ``training`` if that was given.
_frozen_layers: PerThread[list[Layer] | None] = PerThread(None)
_phase: PerThread[int | None] = PerThread(None)


patches = Patches(Span.TRACE, when="sessions")


@patches.wrap(
    "tf.keras.layers.Layer.__call__",
    reason="Added losses and the training flag must belong to one call of the model.",
)
def _note_outermost_call(
    call: Callable[..., Any], layer: Layer, *args: object, **kwargs: object
) -> Any:
    replica = replica_context.current()
    if replica is None or _frozen_layers.get() is not None:
        return call(layer, *args, **kwargs)
    members = layers_within(layer)
    replica.losses = [(owner, loss) for owner, loss in replica.losses if owner not in members]
    frozen = [inner for outer in members if not outer.trainable for inner in layers_within(outer)]
    with all_of(_call_settings(members, frozen, kwargs.get("training"))):
        return call(layer, *args, **kwargs)


def _call_settings(members: list[Any], frozen: list[Any], training: object) -> Iterator[Applied]:
    yield _frozen_layers.set_to(frozen)
    if isinstance(training, bool):  # 1.13 and 1.14 do not hand it down to inner layers.
        yield _phase.set_to(int(training))
    for member in members:  # They also write the first call's ``training`` into these for good.
        for node in member._inbound_nodes:
            if node.arguments:
                yield temporarily(node, arguments=dict(node.arguments))


@patches.wrap(
    "tensorflow.python.keras.backend:learning_phase",
    "tf.keras.backend.learning_phase",
    reason="A model does not hand `training` down to its layers.",
)
def _phase_of_this_call(global_phase: Callable[[], Any]) -> Any:
    return global_phase() if _phase.get() is None else _phase.get()


@contextlib.contextmanager
def learning_phase(training: bool) -> Iterator[None]:
    """Tell layers that get no ``training`` argument whether they train."""
    phases, graph = _backend._GRAPH_LEARNING_PHASES, default_graph()
    previous = _backend.learning_phase()
    phases[graph] = int(training)
    try:
        yield
    finally:
        phases[graph] = previous


@patches.wrap(
    "tf.keras.layers.Layer.add_loss",
    reason="A layer would keep the losses of every call that it ever had.",
)
def _add_loss_to_replica(
    add_loss: Callable[..., None], layer: Layer, losses: object, inputs: object = None
) -> None:
    replica = replica_context.current()
    for loss in nest.flatten(losses):
        if replica is None or callable(loss):
            add_loss(layer, loss, inputs)
        elif loss is not None:
            replica.losses.append((layer, tf.convert_to_tensor(loss)))


@patches.replace(
    "tf.keras.layers.Layer.losses",
    reason="A layer would list the losses of every call that it ever had.",
    classes=Classes.LIBRARY_SUBCLASSES,
)
def _losses_of_this_call(layer: Layer) -> list[Any]:
    replica, members = replica_context.current(), layers_within(layer)
    losses = [loss for owner, loss in (replica.losses if replica else ()) if owner in members]
    penalties = (
        penalty() for member in members for penalty in getattr(member, "_callable_losses", ())
    )
    return losses + [penalty for penalty in penalties if penalty is not None]


@patches.wrap(
    "tf.keras.layers.Layer.add_update",
    reason="A layer would collect its updates for Keras's own training function.",
)
def _update_at_once(
    add: Callable[..., None], layer: Layer, updates: object, *args: object, **kw: object
) -> None:
    if replica_context.current() is None:
        add(layer, updates, *args, **kw)
    elif layer.stateful or not _is_frozen(layer):
        for update in nest.flatten(updates):
            if callable(update):
                update()


@patches.wrap(
    "tf.keras.layers.Layer._symbolic_add_metric",
    reason="A layer would collect its metrics for Keras's own training function.",
)
def _add_metric_at_once(
    add: Callable[..., None], layer: Layer, *args: object, **kwargs: object
) -> None:
    if replica_context.current() is None:
        add(layer, *args, **kwargs)
    else:
        layer._eager_add_metric(*args, **kwargs)


@patches.wrap(
    "tf.keras.layers.Layer._assign_moving_average",
    reason="Frozen batch norm builds its updates, and leaves it to the model to drop them.",
    classes=Classes.ALL_SUBCLASSES,
)
def _skip_frozen_statistics(
    assign: Callable[..., Any], layer: Layer, variable: Variable, *args: object
) -> Any:
    # Batch norm builds its updates even when frozen, and leaves it to the model to drop them.
    return tf.identity(variable) if _is_frozen(layer) else assign(layer, variable, *args)


def _is_frozen(layer: Layer) -> bool:
    return layer in (_frozen_layers.get() or ())
