"""Keras 3, in any of its versions."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import keras.src.backend
from keras.src.optimizers.base_optimizer import BaseOptimizer

from tfcompat._backend import kernels, replica_context
from tfcompat._backend.keras3 import output_losses
from tfcompat._backend.keras_base import AroundApply, Keras
from tfcompat._backend.patching import Hook, definers, replace, unconverted, wrap
from tfcompat._backend.tf import has, is_tensor, nest, private, tf
from tfcompat._errors import UnsupportedError


class Keras3(Keras):
    """The step is the model's own; replicas need help with gradients, variables and seeds."""

    # It clips each replica's gradient before the sum, and up to 3.4 forgets the sum.
    applies_correctly = False
    scaling_method = "scale_loss"

    def compilation(self, model: Any) -> Any:
        return model._loss_tracker if model.compiled else None

    def declared_inputs(self, model: Any) -> list[Any] | None:
        return getattr(_functional(model), "_inputs", None)

    def input_names(self, model: Any) -> list[str] | None:
        functional = _functional(model)
        if isinstance(functional._inputs_struct, dict):
            return None
        return [tensor._keras_history.operation.name for tensor in functional._inputs]

    def output_names(self, model: Any) -> list[str] | None:
        functional = _functional(model)
        return None if isinstance(functional._outputs_struct, dict) else functional.output_names

    def strategy_of(self, model: Any) -> Any:
        return model._distribute_strategy or super().strategy_of(model)

    def tf_variable(self, variable: Any) -> Any:
        return variable._value if isinstance(variable, keras.src.backend.Variable) else variable

    def step(self, model: Any, mode: str) -> Callable[[Any], Any]:
        step = super().step(model, mode)
        if has.output_losses or mode == "predict":
            return step
        added = output_losses.added_to
        return lambda data: {**step(data), **{each.name: each.result() for each in added(model)}}

    def step_hooks(self, model: Any, mode: str) -> Iterator[Hook]:
        return output_losses.hooks(model)

    def trial_hooks(self, model: Any) -> Iterator[Hook]:
        yield from super().trial_hooks(model)
        state = keras.src.backend.common.global_state.GLOBAL_STATE_TRACKER
        yield replace(state, "global_seed_generator", getattr(state, "global_seed_generator", None))

    def metric_names(self, model: Any) -> list[str]:
        """Most versions sort the logs. All compiled metrics are one, whose result is a dict."""
        names = []
        for metric in model.metrics:
            is_compiled = metric is model._compile_metrics and metric.built
            names += list(metric.result()) if is_compiled else [metric.name]
        return names

    def reset_metrics(self, model: Any) -> None:
        model.reset_metrics()
        for metric in output_losses.added_to(model):
            metric.reset_state()

    def synchronise(self, model: Any) -> None:
        """``_assign`` keeps the replicas' statistics equal."""

    def assign(self, pairs: list[tuple[Any, Any]]) -> None:
        for variable, value in pairs:
            variable.assign(value)

    def wants_xla(self, model: Any) -> bool:
        return super().wants_xla(model) and not kernels.are_deterministic()

    def steps_per_execution(self, model: Any) -> int:
        return int(model.steps_per_execution or 1)

    def resume(self, model: Any, epoch: int, steps: int | None) -> tuple[int, int]:
        return getattr(model, "_initial_epoch", None) or epoch, 0

    def seed(self, seed: int) -> None:
        super().seed(seed)
        # Early versions keep the global generator running across set_random_seed.
        keras.src.backend.common.global_state.set_global_attribute("global_seed_generator", None)

    def apply_hooks(self, around: AroundApply) -> Iterator[Hook]:
        def hook(
            original: Callable[..., Any],
            optimizer: Any,
            grads: Any,
            trainable_variables: Any = None,
        ) -> Any:
            variables = list(trainable_variables or optimizer._trainable_variables)
            if getattr(optimizer, "gradient_accumulation_steps", None) and _on_replicas():
                raise UnsupportedError(
                    "Keras cannot use gradient_accumulation_steps on several replicas. Leave it "
                    "out, and use a larger batch."
                )
            if not optimizer.built and replica_context.current():
                replica_context.outside_replicas(lambda: optimizer.build(variables))

            def apply(gradients: Any) -> Any:
                return original(optimizer, gradients, variables)

            return around(optimizer, list(grads), variables, apply, False)

        for cls in definers(BaseOptimizer, "apply"):
            yield wrap(cls, "apply", hook)

    def scope_hooks(self) -> Iterator[Hook]:
        if hasattr(keras.src.backend.Variable, "_map_aggregation"):
            yield wrap(keras.src.backend.Variable, "_map_aggregation", _no_mean_of_integers)
        for name in ("broadcast_send", "broadcast_recv"):
            yield wrap(private("ops.collective_ops"), name, _with_signed_integers)
        if not has.xla_yields_to_determinism:
            yield wrap(tf.keras.Model, "_resolve_auto_jit_compile", _unless_deterministic)

    def trace_hooks(self) -> Iterator[Hook]:
        yield wrap(keras.src.backend.Variable, "_direct_assign", self._assign)
        yield wrap(keras.src.backend.Variable, "__init__", _outside_the_graph)
        yield replace(tf.keras.layers.Layer, "_losses", property(_own_losses, _set_losses))
        yield replace(tf.keras.Model, "compiled_loss", _compiled_loss)
        yield replace(tf.keras.Model, "_compiled_metrics_update_state", _update_compiled_metrics)
        yield wrap(keras.random.SeedGenerator, "next", _seed_per_replica)
        for cls in definers(self.metric_class(), "result"):
            yield wrap(cls, "result", _result_of_all_replicas)

    def _assign(self, assign: Callable[..., None], variable: Any, value: Any) -> None:
        """Keep mirrored variables equal, whatever aggregation this version gave them.

        Left alone, each replica keeps its own batch-norm statistics. Before 3.9 it also keeps
        its own metrics, or adds the total so far once per replica.
        """
        replica, mirrored = replica_context.current(), variable._value
        if not (replica and replica.has_peers and self.runtime.is_mirrored(mirrored)):
            return assign(variable, value)
        value = tf.cast(value, mirrored.dtype)
        if any(variable is each for metric in replica.metrics for each in metric.variables):
            own = tf.convert_to_tensor(mirrored)
            value = own + replica_context.all_sum([value - own])[0]
        elif value.dtype.is_floating and not variable.trainable and not replica.applying:
            (value,) = replica_context.all_sum([value / replica.count])
        # The rest are counters, seeds and constrained weights: the same on every replica.
        tf.raw_ops.AssignVariableOp(resource=mirrored.handle, value=value)  # This replica's copy.
        return None


def _on_replicas() -> bool:
    replica = replica_context.current()
    return replica is not None and replica.has_peers


def _own_losses(layer: Any) -> list[Any]:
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


def _set_losses(layer: Any, losses: list[Any]) -> None:
    vars(layer)["_losses"] = losses


def _functional(model: Any) -> Any:
    return getattr(model, "_functional", None) or model


@unconverted
def _compiled_loss(
    model: Any,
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
def _update_compiled_metrics(model: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> None:
    """Keras 3's version reports the mean prediction as the loss."""
    if model._compile_metrics is not None:
        model._compile_metrics.update_state(y, y_pred, sample_weight)


def _no_mean_of_integers(map_aggregation: Callable[..., Any], variable: Any, name: str) -> Any:
    """Keras 3.7 asks for the mean of a seed's state, so no Dropout can be made under a strategy."""
    is_integer = "int" in str(variable.dtype)
    return map_aggregation(
        variable, "only_first_replica" if is_integer and name == "mean" else name
    )


def _with_signed_integers(broadcast: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Early versions keep a seed in uint32, which a cluster's workers cannot send."""
    if not any(each is tf.uint32 for each in args):
        return broadcast(*args, **kwargs)
    values = (tf.cast(each, tf.int64) if is_tensor(each) else each for each in args)
    return tf.cast(
        broadcast(*(tf.int64 if v is tf.uint32 else v for v in values), **kwargs), tf.uint32
    )


def _unless_deterministic(wants_xla: Callable[[Any], bool], model: Any) -> bool:
    """Under XLA, max pooling has no deterministic gradient (tf#69417)."""
    return not kernels.are_deterministic() and wants_xla(model)


def _outside_the_graph(init: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    """A mirrored variable that is first needed in a step cannot be initialised in its graph."""
    with tf.init_scope() if tf.distribute.has_strategy() else contextlib.nullcontext():
        init(*args, **kwargs)


def _seed_per_replica(next_seed: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The generator's state is mirrored, so every replica would draw the same mask."""
    seed, replica = next_seed(*args, **kwargs), replica_context.current()
    if replica is None or replica.count == 1:
        return seed
    return seed + tf.cast(replica.index * tf.constant([1_000_003, 0]), seed.dtype)


def _result_of_all_replicas(result: Callable[[Any], Any], metric: Any) -> Any:
    """In a replica, Keras 3 gives that replica's result; Keras 2 gives the metric's."""
    if replica_context.current() is None or not tf.distribute.has_strategy():
        return result(metric)
    return replica_context.across_replicas(lambda _: result(metric))
