"""Keras 3, in any of its versions."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import keras.src.backend

from tfcompat._common.state import temporarily
from tfcompat._keras2 import trainable
from tfcompat._platform import kernels, recurrent_masks, replica_context
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.keras3 import masked_metrics, output_losses, outputs_by_name
from tfcompat._platform.keras_base import AroundApply, Keras
from tfcompat._platform.patching import Applied, Patch, add, instead, wrap
from tfcompat._platform.protocols import Layer, Metric, Model, Optimizer, Tensor, Variable
from tfcompat._platform.tf import dims, has, is_tensor, nest, tf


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

    def step(self, model: Model, mode: str) -> Callable[[Any], Any]:
        step = super().step(model, mode)
        if has.output_losses or mode == "predict":
            return step
        added = output_losses.added_to
        return lambda data: {**step(data), **{each.name: each.result() for each in added(model)}}

    def step_patches(self, model: Model, mode: str) -> Iterator[Applied]:
        yield from output_losses.patches(model)
        yield trainable.as_compiled(model)

    def trial_patches(self, model: Model) -> Iterator[Applied]:
        yield from super().trial_patches(model)
        tracker = keras.src.backend.common.global_state.GLOBAL_STATE_TRACKER
        generator = getattr(tracker, "global_seed_generator", None)
        yield temporarily(tracker, global_seed_generator=generator)

    def metric_names(self, model: Model) -> list[str]:
        """Most versions sort the logs. All compiled metrics are one, whose result is a dict."""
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
        """``_assign`` keeps the replicas' statistics equal."""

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

    def before_applying(self, around: AroundApply) -> Iterator[Applied]:
        def apply_after_around(
            original: Callable[..., Any],
            optimizer: Optimizer,
            grads: Any,
            trainable_variables: Any = None,
        ) -> Any:
            variables = list(trainable_variables or optimizer._trainable_variables)
            if not optimizer.built and replica_context.current():
                replica_context.outside_replicas(lambda: optimizer.build(variables))

            def apply(gradients: Any) -> Any:
                return original(optimizer, gradients, variables)

            return around(optimizer, list(grads), variables, apply, False)

        yield wrap(Patch.BEFORE_APPLY, apply_after_around)

    def before_scaling(self, around: Callable[..., Any]) -> Applied:
        return wrap(Patch.NOTE_SCALE_LOSS, around, on=[self.loss_scaler_class()])

    def resolve_training(self, training: Any) -> Any:
        return training

    def with_plain_variance(self, layer: Layer, several_values: bool) -> Applied:
        return contextlib.nullcontext()

    def formula_patches(self) -> Iterator[Applied]:
        yield wrap(Patch.ACTIVITY_BY_ROWS, _activity_by_rows)

    def export_patches(self, around: Callable[..., Any]) -> Iterator[Applied]:
        yield from super().export_patches(around)
        yield wrap(Patch.NOTE_KERAS_EXPORT, around)

    def scope_patches(self) -> Iterator[Applied]:
        yield wrap(Patch.NO_MEAN_OF_INTEGERS, _no_mean_of_integers)
        yield wrap(Patch.SIGNED_BROADCAST, _with_signed_integers)
        yield wrap(Patch.NO_XLA_UNDER_DETERMINISM, _unless_deterministic)

    def trace_patches(self) -> Iterator[Applied]:
        yield from super().trace_patches()
        yield from masked_metrics.patches()
        yield from recurrent_masks.patches()
        yield from outputs_by_name.patches()
        yield wrap(Patch.KEEP_COPIES_EQUAL, self._assign)
        yield wrap(Patch.CREATE_OUTSIDE_GRAPH, _outside_the_graph)
        yield add(Patch.LOSSES_PER_REPLICA, property(_own_losses))
        yield wrap(Patch.TRACKING_COMPILED_LOSS, instead(_compiled_loss))
        yield wrap(Patch.UPDATE_COMPILED_METRICS, instead(_update_compiled_metrics))
        yield wrap(Patch.SEED_GENERATOR_PER_REPLICA, _seed_per_replica)
        yield wrap(Patch.RESULT_OF_ALL_REPLICAS, _result_of_all_replicas)
        yield wrap(Patch.PLAIN_RECURRENCE_UNDER_XLA, _without_cudnn_under_xla)

    def _assign(self, assign: Callable[..., None], variable: Variable, value: object) -> None:
        """Keep mirrored variables equal, whatever aggregation this version gave them.

        Left alone, each replica keeps its own batch-norm statistics. Before 3.9 it also keeps
        its own metrics, or adds the total so far once per replica.
        """
        replica, mirrored = replica_context.current(), variable._value
        if not (replica and replica.has_peers and self.runtime.is_mirrored(mirrored)):
            return assign(variable, value)
        value = tf.cast(value, mirrored.dtype)
        if replica.follower and not replica.follower.is_away:
            pass  # The op gets the whole value.
        elif any(variable is each for metric in replica.metrics for each in metric.variables):
            own = tf.convert_to_tensor(mirrored)
            value = own + self.runtime.all_sum([value - own])[0]
        elif value.dtype.is_floating and not variable.trainable and not replica.applying:
            (value,) = self.runtime.all_sum([value / replica.count])
        elif variable.trainable and not replica.applying:
            replica.notes.assigned.append(value)
        # The rest are counters, seeds and constrained weights: the same on every replica.
        tf.raw_ops.AssignVariableOp(resource=mirrored.handle, value=value)  # This replica's copy.
        return None


def _own_losses(layer: Layer) -> list[Any]:
    """Replicas take turns wherever they meet, and would clear and read each other's losses."""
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


@unconverted
def _compiled_loss(
    model: Model,
    y_true: Any,
    y_pred: Any,
    sample_weight: Any = None,
    regularization_losses: Any = None,
) -> Any:
    """As in Keras 2, whose steps rely on it to track the loss. Keras 3 keeps only the name."""
    loss = model.compute_loss(None, y_true, y_pred, sample_weight)  # With the model's own losses.
    model._loss_tracker.update_state(loss, sample_weight=tf.shape(nest.flatten(y_pred)[0])[0])
    return loss


@unconverted
def _update_compiled_metrics(model: Model, y: Any, y_pred: Any, sample_weight: Any = None) -> None:
    if model._compile_metrics is not None:
        model._compile_metrics.update_state(y, y_pred, sample_weight)


def _no_mean_of_integers(map_aggregation: Callable[..., Any], variable: Variable, name: str) -> Any:
    is_integer = "int" in str(variable.dtype)
    return map_aggregation(
        variable, "only_first_replica" if is_integer and name == "mean" else name
    )


def _with_signed_integers(broadcast: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if not any(each is tf.uint32 for each in args):
        return broadcast(*args, **kwargs)
    values = (tf.cast(each, tf.int64) if is_tensor(each) else each for each in args)
    return tf.cast(
        broadcast(*(tf.int64 if v is tf.uint32 else v for v in values), **kwargs), tf.uint32
    )


def _unless_deterministic(wants_xla: Callable[[Any], bool], model: Model) -> bool:
    return not kernels.are_deterministic() and wants_xla(model)


def _without_cudnn_under_xla(
    inner_loop: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any
) -> Any:
    with temporarily(layer, use_cudnn=False) if kernels.under_xla() else contextlib.nullcontext():
        return inner_loop(layer, *args, **kwargs)


def _outside_the_graph(init: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    with tf.init_scope() if tf.distribute.has_strategy() else contextlib.nullcontext():
        init(*args, **kwargs)


def _seed_per_replica(next_seed: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    seed, replica = next_seed(*args, **kwargs), replica_context.current()
    if replica is None or replica.count == 1:
        return seed
    return seed + tf.cast(replica.index * tf.constant([1_000_003, 0]), seed.dtype)


def _result_of_all_replicas(result: Callable[[Any], Any], metric: Metric) -> Any:
    if replica_context.current() is None or not tf.distribute.has_strategy():
        return result(metric)
    return replica_context.across_replicas(lambda _: result(metric))


def _activity_by_rows(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    penalty = layer.activity_regularizer
    if penalty is None:
        return call(layer, *args, **kwargs)

    def by_rows(output: Tensor) -> Any:
        total = penalty(output)
        return total / tf.cast(tf.shape(output)[0], total.dtype) if dims(output) else total

    with temporarily(layer, activity_regularizer=by_rows):
        return call(layer, *args, **kwargs)
