"""What a call of a layer records, converts and keeps for the next."""

from __future__ import annotations

import functools
from typing import Any, Callable

from tfcompat._common.state import PerThread, temporarily
from tfcompat._platform.generations import runtime
from tfcompat._platform.internals import is_symbolic
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import default_graph, nest, tf

#: The layers of the ``Sequential`` that is making its graph.
_stacked: PerThread[Any] = PerThread(())


patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "tf.keras.Sequential.build",
    reason="Each `add` calls all layers again, so a layer's `output` would be of an older graph.",
)
def _note_stacked_layers(build: Callable[..., None], model: Model, *args: Any, **kw: Any) -> None:
    with _stacked.set_to(model._layers):
        build(model, *args, **kw)


@patches.wrap("tf.keras.layers.Layer.__call__", reason="The same.", order=1)
def _reuse_recorded_call(
    call: Callable[..., Any], layer: Layer, *args: object, **kwargs: object
) -> Any:
    if len(args) == 1 and is_symbolic(args[0]) and any(layer is each for each in _stacked.get()):
        for node in layer._inbound_nodes:
            if len(node.outputs) == 1 and any(args[0] is each for each in node.arguments.args):
                return node.outputs[0]
    return call(layer, *args, **kwargs)


@patches.wrap(
    "tf.keras.Operation.__call__",
    reason="AutoGraph converts the `call` of your layer, so an `if` may test a tensor.",
)
def _convert_users_call(
    call: Callable[..., Any], layer: Any, *args: object, **kwargs: object
) -> Any:
    if tf.executing_eagerly() or is_library(type(layer).call.__module__):
        return call(layer, *args, **kwargs)
    with temporarily(layer, call=converted_call(layer)):
        return call(layer, *args, **kwargs)


def converted_call(layer: Any) -> Any:
    """The layer's ``call``, which AutoGraph converts when it runs in a graph."""
    plain = layer.call
    return functools.wraps(plain)(lambda *a, **kw: runtime.autograph(plain)(*a, **kw))


@patches.wrap(
    "keras.src.layers.rnn.dropout_rnn_cell:DropoutRNNCell.{get_dropout_mask,"
    "get_recurrent_dropout_mask}",
    reason="A cell that is run by hand would keep the dropout mask of an earlier graph.",
)
def _mask_of_this_graph(get: Callable[..., Any], cell: Any, *args: object) -> Any:
    graphs = [None] if tf.executing_eagerly() else [default_graph()]
    while getattr(graphs[-1], "building_function", False):
        graphs.append(graphs[-1].outer_graph)
    for name in ("_dropout_mask", "_recurrent_dropout_mask"):
        for mask in nest.flatten(vars(cell).get(name))[:1]:
            if getattr(mask, "graph", None) not in graphs:
                vars(cell)[name] = None
    return get(cell, *args)
