"""Give a model a loss or a metric that is computed from its inputs.

On Keras 3 as in Keras 2, the tensor leads to a last layer, which is saved with the others.
"""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._common.state import PerThread
from tfcompat._errors import InputError
from tfcompat._platform.protocols import Model, Tensor
from tfcompat._platform.tf import has, tf

_ENDS = "_tfcompat_ends"
#: If it is a list, it gets the output of each last layer that is called on a Keras input.
met: PerThread[list[Any] | None] = PerThread(None)


class AddLoss(tf.keras.layers.Layer):
    """Adds its input to the losses of a model."""

    def __init__(self, unconditional: bool = False, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.supports_masking = True
        #: Gets each value, once the layer belongs to a model.
        self.receive: Callable[[Any], object] = lambda _: None

    def serve(self, model: Model) -> None:
        """Become a part of this model."""
        self.receive = lambda value: tf.keras.layers.Layer.add_loss(model, value)

    def symbolic_call(self, *args: object, **kwargs: object) -> Any:
        end, ends = super().symbolic_call(*args, **kwargs), met.get()
        if ends is not None:
            ends.append(end)
        return end

    def compute_output_spec(self, inputs: Any) -> Any:
        return tf.keras.KerasTensor(inputs.shape, inputs.dtype)

    def call(self, inputs: Tensor) -> Tensor:
        self.receive(inputs)
        return inputs


class AddMetric(AddLoss):
    """Adds its input to a mean that a model logs."""

    def __init__(self, metric_name: str, aggregation: object = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.metric_name = metric_name

    def serve(self, model: Model) -> None:
        mean = mean_named(model, self.metric_name)
        self.receive = lambda value: mean.update_state(value)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "metric_name": self.metric_name}


def mean_named(layer: Any, name: str) -> Any:
    """The layer's metric of this name. It gets one if it has none."""
    metric = next((each for each in layer._metrics if each.name == name), None)
    if metric is None:
        with tf.init_scope():
            metric = tf.keras.metrics.Mean(name=name)
        layer._metrics.append(metric)
    return metric


def add(model: Any, tensor: Tensor, metric_name: str | None = None) -> None:
    """Add a symbolic tensor as a loss or, with a name, as a metric."""
    if has.keras3:
        with met.set_to(None):  # A layer that is being loaded may build a model of its own.
            extend(model, (AddLoss() if metric_name is None else AddMetric(metric_name))(tensor))
    elif metric_name is None:
        model.add_loss(tensor)
    else:
        model.add_metric(tensor, name=metric_name, aggregation="mean")


def extend(model: Model, end: Any) -> None:
    """Have the model's graph run, list and save all that leads to the output of a last layer."""
    graph = _graph_of(model)
    if not isinstance(graph, tf.keras.Function):
        raise InputError(
            f"{model.name} got a loss or a metric that is computed from a Keras input. Add it to "
            "the model that has this input."
        )
    ends = (*vars(graph).get(_ENDS, ()), end)
    wider = tf.keras.Function(graph.inputs, [*graph.outputs, *ends])
    new = [each for each in wider.operations if each not in graph.operations]
    vars(graph).update(
        {_ENDS: ends, "_operations": [*graph.operations, *new]},
        _nodes=wider._nodes,
        _nodes_by_depth=wider._nodes_by_depth,
    )
    for each in new:
        if isinstance(each, tf.keras.layers.Layer):
            graph._layers.append(each)
    end._keras_history.operation.serve(model)


def has_ends(model: Model) -> bool:
    """Whether ``extend`` has changed it."""
    return _ENDS in vars(_graph_of(model))


def _graph_of(model: Model) -> Any:
    return getattr(model, "_functional", None) or model
