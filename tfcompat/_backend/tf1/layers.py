"""Make Keras layers in a 1.x graph behave as they do in a ``tf.function``.

In a graph, a layer keeps the losses and updates of every call that it ever had, on all replicas.
While we trace, ``losses`` covers the last call on this replica, and updates simply happen.
"""

from __future__ import annotations

import contextlib
import threading
from typing import Any, Callable, Iterator

from tfcompat._backend import replica_context
from tfcompat._backend.patching import Hook, definers, installed, replace, wrap
from tfcompat._backend.tf import default_graph, nest, private, tf

_Layer = tf.keras.layers.Layer
_backend = private("keras.backend")
_call = threading.local()


def hooks() -> Iterator[Hook]:
    """The hooks on ``Layer`` and those of its subclasses that override the same names."""
    yield wrap(_Layer, "__call__", _outermost_call)
    for backend in (_backend, tf.keras.backend):
        yield wrap(backend, "learning_phase", _phase_of_this_call)
    yield wrap(_Layer, "add_loss", _add_loss)
    yield wrap(_Layer, "add_update", _add_update)
    yield wrap(_Layer, "_symbolic_add_metric", _add_metric)
    for cls in definers(_Layer, "losses"):
        if cls.__module__.startswith("tensorflow"):
            yield replace(cls, "losses", property(_losses))
    for cls in definers(_Layer, "_assign_moving_average"):
        yield wrap(cls, "_assign_moving_average", _unless_frozen)


def family(layer: Any) -> list[Any]:
    """A layer and all layers within it, each once, in the order of their definition."""
    found = {id(layer): layer}
    for child in [*getattr(layer, "_layers", ()), *_wrapped(layer)]:
        members = getattr(child, "layers", ()) if not isinstance(child, _Layer) else [child]
        for member in members:
            found.update((id(each), each) for each in family(member))
    return list(found.values())


def _wrapped(layer: Any) -> list[Any]:
    """1.13 does not track the layers inside an RNN or a wrapper."""
    names = ("cell", "layer", "forward_layer", "backward_layer")
    inner = [vars(layer).get(name) for name in names] + list(vars(layer).get("cells", ()))
    return [each for each in inner if isinstance(each, _Layer)]


def _outermost_call(call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    replica = replica_context.current()
    if replica is None or getattr(_call, "frozen", None) is not None:
        return call(layer, *args, **kwargs)
    members = family(layer)
    replica.losses = [(owner, loss) for owner, loss in replica.losses if owner not in members]
    frozen = [inner for outer in members if not outer.trainable for inner in family(outer)]
    with installed(_call_settings(members, frozen, kwargs.get("training"))):
        return call(layer, *args, **kwargs)


def _call_settings(members: list[Any], frozen: list[Any], training: Any) -> Iterator[Hook]:
    yield replace(_call, "frozen", frozen)
    if isinstance(training, bool):  # 1.13 and 1.14 do not hand it down to inner layers.
        yield replace(_call, "phase", int(training))
    for member in members:  # They also write the first call's ``training`` into these for good.
        for node in member._inbound_nodes:
            if node.arguments:
                yield replace(node, "arguments", dict(node.arguments))


def _phase_of_this_call(global_phase: Callable[[], Any]) -> Any:
    return _call.phase if hasattr(_call, "phase") else global_phase()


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


def _add_loss(add_loss: Callable[..., None], layer: Any, losses: Any, inputs: Any = None) -> None:
    replica = replica_context.current()
    for loss in nest.flatten(losses):
        if replica is None or callable(loss):
            add_loss(layer, loss, inputs)
        elif loss is not None:
            replica.losses.append((layer, tf.convert_to_tensor(loss)))


def _losses(layer: Any) -> list[Any]:
    replica, members = replica_context.current(), family(layer)
    losses = [loss for owner, loss in (replica.losses if replica else ()) if owner in members]
    penalties = (
        penalty() for member in members for penalty in getattr(member, "_callable_losses", ())
    )
    return losses + [penalty for penalty in penalties if penalty is not None]


def _add_update(add: Callable[..., None], layer: Any, updates: Any, *args: Any, **kw: Any) -> None:
    if replica_context.current() is None:
        add(layer, updates, *args, **kw)
    elif layer.stateful or not _is_frozen(layer):
        for update in nest.flatten(updates):
            if callable(update):
                update()


def _add_metric(add: Callable[..., None], layer: Any, *args: Any, **kwargs: Any) -> None:
    if replica_context.current() is None:
        add(layer, *args, **kwargs)
    else:
        layer._eager_add_metric(*args, **kwargs)


def _unless_frozen(assign: Callable[..., Any], layer: Any, variable: Any, *args: Any) -> Any:
    """Batch norm builds its updates even when frozen, and leaves it to the model to drop them."""
    return tf.identity(variable) if _is_frozen(layer) else assign(layer, variable, *args)


def _is_frozen(layer: Any) -> bool:
    return layer in (getattr(_call, "frozen", None) or ())
