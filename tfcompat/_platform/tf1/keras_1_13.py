"""The Keras of TensorFlow 1.13."""

from __future__ import annotations

import copy
import weakref
from typing import Any, Callable, Iterator

from tfcompat._common.state import Part, state
from tfcompat._errors import UnsupportedError
from tfcompat._platform import seeds
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Metric, Model, Optimizer, Strategy, Tensor
from tfcompat._platform.slots import SlotStorage
from tfcompat._platform.stepless.compiled import CompiledLoss, Output
from tfcompat._platform.tf import nest, private, tf
from tfcompat._platform.tf1 import optimizers_1_13
from tfcompat._platform.tf1.keras_1_14 import SessionKeras

_in_scope = Patches(Span.SCOPE, when="not keras_knows_strategies")
_tracing = Patches(Span.TRACE, when="not keras_knows_strategies")
_utils = private("keras.engine.training_utils")


class LossObject(private("keras.losses").Loss):  # type: ignore[misc]
    """A loss function with today's reduction."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        super().__init__()
        self.call = function


class _OldestLoss(CompiledLoss):
    """1.13 divides a loss function's weighted sum by the sum of the weights, not the count."""

    def loss_of(self, output: Output, function: Any) -> Any:
        if isinstance(function, private("keras.losses").Loss):
            return super().loss_of(output, function)
        if seeds.is_portable():
            return super().loss_of(output, LossObject(function))
        weighted = _utils.weighted_masked_objective(function)
        return weighted(output.y, output.y_pred, output.masked_weight)

    def tracker(self, function: object, name: str) -> Any:
        if seeds.is_portable():
            return super().tracker(function, name)
        return private("keras.metrics").MeanMetricWrapper(function, name=name)

    def track(self, tracker: Metric, output: Output, value: object) -> None:
        if isinstance(tracker, private("keras.metrics").MeanMetricWrapper):
            tracker.update_state(output.y, output.y_pred, sample_weight=output.masked_weight)
        else:
            super().track(tracker, output, value)


class _CompileStrategies(Part):
    outlives_reset = True  # It is a part of each model.

    def __init__(self) -> None:
        self.by_model: weakref.WeakKeyDictionary[Model, Strategy] = weakref.WeakKeyDictionary()


class OldestKeras(SessionKeras):
    """Its optimizers, its weighted losses and ``Model.add_loss`` differ from 1.14's."""

    compiled_loss = _OldestLoss

    unchecked_on_tpu = ("1.13's conversion, which refuses subclassed models and custom steps",)

    def strategy_of(self, model: Model) -> Any:
        return super().strategy_of(model) or state.of(_CompileStrategies).by_model.get(model)

    @_in_scope.wrap(
        "tf.keras.Model.compile",
        reason="A model that has no variables yet would not know its strategy.",
    )
    def _note_compile_strategy(
        self, compile: Callable[..., None], model: Model, *args: object, **kw: object
    ) -> None:
        compile(model, *args, **kw)
        if tf.distribute.has_strategy():
            state.of(_CompileStrategies).by_model[model] = tf.distribute.get_strategy()

    def _keras_made(self, model: Model) -> list[Any]:
        return getattr(model, "_compile_stateful_metric_functions", [])

    def forward(self, model: Model, x: object, training: bool) -> Any:
        if not (model._is_graph_network and (model._losses or model._metrics_tensors)):
            return super().forward(model, x, training)
        if model._metrics_tensors:
            raise UnsupportedError(
                "On TensorFlow 1.13, a metric added with model.add_metric(tensor) cannot be "
                "computed anew. Call self.add_metric inside a layer instead."
            )
        return self._forward_with_added_losses(model, x, training)

    def _forward_with_added_losses(self, model: Model, x: object, training: bool) -> Any:
        # ``model.add_loss(tensor)`` holds ops on the model's placeholders; copy them to ours.
        used = _layer_outputs_behind(model._losses)
        probe = tf.keras.Model(model.inputs, [*model.outputs, *used])
        results = nest.flatten(super().forward(probe, x, training))
        outputs, ours = results[: len(model.outputs)], results[len(model.outputs) :]
        for loss in model._losses:
            behind = _layer_outputs_behind([loss])
            mapping = {old: new for old, new in zip(used, ours) if old in behind}
            if loss in mapping:
                model.add_loss(mapping[loss])
            else:
                model.add_loss(
                    tf.contrib.graph_editor.graph_replace(loss, mapping) if mapping else loss
                )
        return outputs[0] if len(outputs) == 1 else outputs

    def copy_without_slots(self, optimizer: Optimizer) -> Any:
        """Its config would be read through a session. It keeps slots only by rebinding a list."""
        return copy.copy(optimizer)

    def optimizer_classes(self) -> list[type]:
        return [
            *super().optimizer_classes(),
            private("keras.optimizer_v2.optimizer_v2").OptimizerV2,
        ]

    def slot_storage(self, given: Optimizer, optimizer: Optimizer) -> SlotStorage:
        if optimizers_1_13.OldestStorage.knows(optimizer):
            return optimizers_1_13.OldestStorage(given, optimizer)
        return super().slot_storage(given, optimizer)

    def initializer_modules(self) -> list[Any]:
        return [tf.keras.initializers, private("ops.init_ops")]

    def scope_patches(self) -> Iterator[Applied]:
        yield from super().scope_patches()
        yield optimizers_1_13.in_scope.applied()
        yield _in_scope.applied(self)

    def trace_patches(self) -> Iterator[Applied]:
        yield from super().trace_patches()
        yield optimizers_1_13.patches.applied()
        yield _tracing.applied()


@_tracing.wrap(
    "tf.keras.Sequential._call_and_compute_mask",
    reason="Within another model, a `Sequential` would skip its activity regularisers.",
)
def _sequential_as_functional(
    call: Callable[..., Any], model: Model, *args: object, **kwargs: object
) -> Any:
    return (tf.keras.Model._call_and_compute_mask if model._is_graph_network else call)(
        model, *args, **kwargs
    )


@_tracing.wrap(
    "tf.keras.Model._set_mask_metadata",
    reason="Calling a model computes its outputs' masks, and then overwrites them with `None`.",
)
def _keep_output_masks(
    set_masks: Callable[..., None], model: Model, inputs: object, outputs: object, mask: Tensor
) -> None:
    if not all(hasattr(output, "_keras_mask") for output in nest.flatten(outputs)):
        set_masks(model, inputs, outputs, mask)


def _layer_outputs_behind(tensors: list[Tensor]) -> list[Any]:
    """The nearest outputs of Keras layers that the tensors are computed from."""
    found, seen, todo = [], set(), list(tensors)
    while todo:
        tensor = todo.pop()
        if tensor not in seen:
            seen.add(tensor)
            if hasattr(tensor, "_keras_history"):
                found.append(tensor)
            else:
                todo.extend(tensor.op.inputs)
    return found
