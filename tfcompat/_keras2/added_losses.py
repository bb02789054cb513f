"""``add_loss`` and ``add_metric`` with a model's symbolic tensors, and with functions."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._errors import InputError
from tfcompat._loading.operations.live import is_symbolic
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer, Metric, Model, Tensor
from tfcompat._platform.tf import nest, tf

_ADDED, _LAZY = "_tfcompat_added", "_tfcompat_lazy_losses"
_SOURCE = "_tfcompat_metric"


class _Added:
    """A model's graph with further outputs, and what receives each of them."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.receivers: list[Callable[[Any], None]] = []
        self.graph: Any = None


patches = Patches(Span.KERAS2, when="keras3")


def has_unsaved(model: Model) -> bool:
    """Whether it, or a model within it, has something that its config leaves out."""
    return any(_ADDED in vars(_graph_of(layer)) for layer in model._flatten_layers())


def _graph_of(model: Model) -> Any:
    return getattr(model, "_functional", None) or model


@patches.replace(
    "tf.keras.layers.Layer.add_loss",
    "keras.src.models.functional:Functional.add_loss",
    reason="A loss may be computed from a model's inputs, or be a function.",
)
def _add_loss(
    plain_add: Callable[..., None],
    layer: Any,
    losses: object = None,
    inputs: object = None,
    loss: object = None,
) -> None:
    for each in nest.flatten([losses, loss]):
        if is_symbolic(each):
            _add_output(layer, each, lambda value: plain_add(layer, value))
        elif callable(each):
            vars(layer)[_LAZY] = (*vars(layer).get(_LAZY, ()), each)
        elif each is not None:
            plain_add(layer, tf.convert_to_tensor(each))


@patches.wrap(
    "tf.keras.layers.Layer._get_own_losses", reason="Losses that were added as functions count too."
)
def _call_lazy_losses(own: Callable[[Any], list[Any]], layer: Layer) -> list[Any]:
    values = (function() for function in vars(layer).get(_LAZY, ()))
    return own(layer) + [tf.convert_to_tensor(each) for each in values if each is not None]


@patches.wrap(
    "tf.keras.metrics.Metric.__call__",
    reason="`add_metric` takes the result of a metric's call, and needs no name for it.",
)
def _result_names_metric(
    call: Callable[..., Any], metric: Metric, *args: object, **kwargs: object
) -> Any:
    result = call(metric, *args, **kwargs)
    if isinstance(result, tf.Tensor):
        setattr(result, _SOURCE, metric)
    return result


@patches.replace(
    "tf.keras.layers.Layer.add_metric", reason="A layer or a model may log the mean of any value."
)
def _add_metric(layer: Any, value: Any, name: str | None = None, aggregation: Any = None) -> None:
    source = getattr(value, _SOURCE, None)
    if source is not None:  # That metric has counted the batch already.
        layer._tracker.track(source)
        return
    if name is None:
        raise InputError('add_metric needs a name, as in add_metric(value, name="kl").')
    metric = next((each for each in layer._metrics if each.name == name), None)
    if metric is None:
        with tf.init_scope():
            metric = tf.keras.metrics.Mean(name=name)
        layer._tracker.add_to_store("metrics", metric)

    def update(values: object) -> None:
        metric.update_state(tf.reshape(values, [-1]))

    if is_symbolic(value):
        _add_output(layer, value, update)
    else:
        update(value)


def _add_output(model: Model, tensor: Tensor, receiver: Callable[[Any], None]) -> None:
    graph = _graph_of(model)
    if not isinstance(graph, tf.keras.Function):
        raise InputError(
            f"{model.name} got a loss or a metric that is computed from a Keras input. Add it to "
            "the model that has this input."
        )
    added = vars(graph).get(_ADDED) or _Added()
    added.graph = tf.keras.Function(graph.inputs, [*graph.outputs, *added.tensors, tensor])
    added.tensors.append(tensor)
    added.receivers.append(receiver)
    vars(graph)[_ADDED] = added
    for layer in added.graph.operations:
        if isinstance(layer, tf.keras.layers.Layer) and layer not in graph.operations:
            if layer.weights or not is_library(type(layer).__module__):
                graph._tracker.track(layer)


@patches.wrap(
    "keras.src.ops.function:Function._run_through_graph",
    reason="A model computes its added losses and metrics with its outputs.",
)
def _run_added(run: Callable[..., Any], graph: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    added = vars(graph).get(_ADDED)
    if added is None or any(map(is_symbolic, nest.flatten(inputs))):
        return run(graph, inputs, *args, **kwargs)
    results = run(added.graph, inputs, *args, **kwargs)
    count = len(graph.outputs)
    for receiver, value in zip(added.receivers, results[count:]):
        receiver(value)
    return tf.keras.tree.pack_sequence_as(graph._outputs_struct, results[:count])
