"""Keras 3, in any of its versions."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import keras.src.backend

from tfcompat._common.mode import Mode
from tfcompat._common.state import temporarily
from tfcompat._platform import kernels, recurrent_masks, replica_context, trainable
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.keras3 import masked_metrics, output_losses, outputs_by_name, variables
from tfcompat._platform.keras_base import Keras
from tfcompat._platform.patching import Applied, Classes, Patches, Span
from tfcompat._platform.protocols import Layer, Metric, Model, Variable
from tfcompat._platform.tf import has, nest, tf

_in_scope = Patches(Span.SCOPE, when="keras3")
_tracing = Patches(Span.TRACE, when="keras3")


class Keras3(Keras):
    """The step is the model's own; replicas need help with gradients, variables and seeds."""

    # It clips each replica's gradient before the sum, and up to 3.4 forgets the sum.
    applies_correctly = False
    scaling_method = "scale_loss"

    def compilation(self, model: Model) -> Any:
        return model._loss_tracker if model.compiled else None

    def declared_inputs(self, model: Model) -> list[Any] | None:
        return getattr(_functional(model), "_inputs", None)

    def input_structure(self, model: Model) -> Any:
        return _functional(model)._inputs_struct

    def _input_names(self, model: Model) -> list[str]:
        return [tensor._keras_history.operation.name for tensor in _functional(model)._inputs]

    def output_names(self, model: Model) -> list[str] | None:
        functional = _functional(model)
        return None if isinstance(functional._outputs_struct, dict) else functional.output_names

    def strategy_of(self, model: Model) -> Any:
        return model._distribute_strategy or super().strategy_of(model)

    def tf_variable(self, variable: Variable) -> Any:
        return variable._value if isinstance(variable, keras.src.backend.Variable) else variable

    def step(self, model: Model, mode: Mode) -> Callable[[Any], Any]:
        step = super().step(model, mode)
        if has.output_losses or mode is Mode.PREDICT:
            return step
        added = output_losses.added_to
        return lambda data: {**step(data), **{each.name: each.result() for each in added(model)}}

    def step_patches(self, model: Model, mode: Mode) -> Iterator[Applied]:
        if isinstance(getattr(model, "_compile_loss", None), tf.keras.losses.Loss):
            yield output_losses.patches.applied(loss_class=type(model._compile_loss))
        yield trainable.as_compiled(model)

    def metric_names(self, model: Model) -> list[str]:
        # Most versions sort the logs. All compiled metrics are one, whose result is a dict.
        names = []
        for metric in model.metrics:
            is_compiled = metric is model._compile_metrics and metric.built
            names += list(metric.result()) if is_compiled else [metric.name]
        return names

    def reset_metrics(self, model: Model) -> None:
        model.reset_metrics()
        for metric in output_losses.added_to(model):
            metric.reset_state()

    def synchronise(self, model: Model) -> None:
        """A patch keeps the replicas' statistics equal."""

    def assign(self, pairs: list[tuple[Any, Any]]) -> None:
        for variable, value in pairs:
            variable.assign(value)

    def wants_xla(self, model: Model) -> bool:
        return super().wants_xla(model) and not kernels.are_deterministic()

    def steps_per_execution(self, model: Model) -> int:
        return int(model.steps_per_execution or 1)

    def resume(self, model: Model, epoch: int, steps: int | None) -> tuple[int, int]:
        return getattr(model, "_initial_epoch", None) or epoch, 0

    def seed(self, seed: int) -> None:
        super().seed(seed)
        # Early versions keep the global generator running across set_random_seed.
        keras.src.backend.common.global_state.set_global_attribute("global_seed_generator", None)

    def resolve_training(self, training: object) -> Any:
        return training

    def with_plain_variance(self, layer: Layer, several_values: bool) -> Applied:
        return contextlib.nullcontext()

    def scope_patches(self) -> Iterator[Applied]:
        yield variables.in_scope.applied()
        yield _in_scope.applied()

    def metric_patches(self) -> Applied:
        return masked_metrics.patches.applied()

    def trace_patches(self) -> Iterator[Applied]:
        yield from super().trace_patches()
        yield self.metric_patches()
        for part in (recurrent_masks, outputs_by_name, variables):
            yield part.patches.applied(runtime=self.runtime)
        yield _tracing.applied()


@_tracing.add(
    "tf.keras.layers.Layer._losses",
    reason="Replicas would clear and read each other's added losses.",
    descriptor=property,
)
def _losses_per_replica(layer: Layer) -> list[Any]:
    # Replicas take turns wherever they meet, and would clear and read each other's losses.
    replica = replica_context.current()
    if "_losses" not in vars(layer):  # It is just being made.
        raise AttributeError("_losses")
    if replica is None or not replica.has_peers:
        return vars(layer)["_losses"]
    for owner, losses in replica.losses:
        if owner is layer:
            return losses
    replica.losses.append((layer, []))
    return replica.losses[-1][1]


def _functional(model: Model) -> Any:
    return getattr(model, "_functional", None) or model


@_tracing.replace(
    "tf.keras.Model.compiled_loss",
    reason="Steps that were written for Keras 2 rely on it to track the loss.",
)
@unconverted
def _tracking_compiled_loss(
    model: Model,
    y_true: object,
    y_pred: object,
    sample_weight: object = None,
    regularization_losses: object = None,
) -> Any:
    """As in Keras 2, whose steps rely on it to track the loss. Keras 3 keeps only the name."""
    loss = model.compute_loss(None, y_true, y_pred, sample_weight)  # With the model's own losses.
    model._loss_tracker.update_state(loss, sample_weight=tf.shape(nest.flatten(y_pred)[0])[0])
    return loss


@_tracing.replace(
    "tf.keras.Model._compiled_metrics_update_state",
    reason="It would report the mean prediction as the loss.",
)
@unconverted
def _update_compiled_metrics(
    model: Model, y: object, y_pred: object, sample_weight: object = None
) -> None:
    if model._compile_metrics is not None:
        model._compile_metrics.update_state(y, y_pred, sample_weight)


@_in_scope.wrap(
    "tf.keras.Model._resolve_auto_jit_compile",
    reason="Under XLA, max pooling has no deterministic gradient.",
    when="not xla_yields_to_determinism",
    link="https://github.com/tensorflow/tensorflow/issues/69417",
)
def _no_xla_under_determinism(wants_xla: Callable[[Any], bool], model: Model) -> bool:
    return not kernels.are_deterministic() and wants_xla(model)


@_tracing.wrap(
    "tf.keras.layers.{LSTM,GRU}.inner_loop",
    reason="XLA has no kernel for cuDNN's op, and Keras only knows of XLA that it has asked for.",
)
def _plain_recurrence_under_xla(
    inner_loop: Callable[..., Any], layer: Layer, *args: object, **kwargs: object
) -> Any:
    with temporarily(layer, use_cudnn=False) if kernels.under_xla() else contextlib.nullcontext():
        return inner_loop(layer, *args, **kwargs)


@_tracing.wrap(
    "tf.keras.metrics.Metric.result",
    reason="In a replica, a metric would give that replica's result alone.",
    classes=Classes.ALL_SUBCLASSES,
)
def _result_of_all_replicas(result: Callable[[Any], Any], metric: Metric) -> Any:
    if replica_context.current() is None or not tf.distribute.has_strategy():
        return result(metric)
    return replica_context.across_replicas(lambda _: result(metric))
