"""Keras 2 with ``train_step``: TensorFlow 2.2 to 2.15, and ``tf_keras``."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any, Callable, Iterator, Mapping

from tfcompat._common.mode import Mode
from tfcompat._common.state import temporarily
from tfcompat._platform import internals
from tfcompat._platform.by_name import Places
from tfcompat._platform.keras2 import listed_metrics, newer_methods
from tfcompat._platform.keras_base import Keras
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Metric, Model, Optimizer, Tensor
from tfcompat._platform.tf import nest, tf

_in_scope = Patches(Span.SCOPE)
_tracing = Patches(Span.TRACE)
_compiled = Patches(Span.TRACE)


class Keras2(Keras):
    """The step is the model's own."""

    def compilation(self, model: Model) -> Any:
        return getattr(model, "compiled_loss", None)

    def step_patches(self, model: Model, mode: Mode) -> Iterator[Applied]:
        yield from super().step_patches(model, mode)
        if self.compilation(model) is not None:
            yield _compiled.applied(model=model)
            if self.has_own(model, mode.step_method):
                yield listed_metrics.patches.applied(listed_metrics.ListedMetrics(model))

    def steps_per_execution(self, model: Model) -> int:
        variable = getattr(model, "_steps_per_execution", None)
        return 1 if variable is None else int(self.values([variable])[0])

    def count_step(self, model: Model, mode: Mode) -> None:
        counter = getattr(model, f"_{mode}_counter", None)  # TensorBoard's step.
        if counter is not None:
            counter.assign_add(1)

    def begin(self, model: Model, mode: Mode) -> None:
        counter = getattr(model, f"_{mode}_counter", None)
        if counter is not None:
            counter.assign(0)

    def resume(self, model: Model, epoch: int, steps: int | None) -> tuple[int, int]:
        if hasattr(model, "_maybe_load_initial_counters_from_ckpt"):
            epoch, step = model._maybe_load_initial_counters_from_ckpt(steps, epoch)
            return int(epoch), int(step)
        return int(model._maybe_load_initial_epoch_from_ckpt(epoch)), 0

    def scope_patches(self) -> Iterator[Applied]:
        yield _in_scope.applied()

    def trace_patches(self) -> Iterator[Applied]:
        yield from super().trace_patches()
        yield _tracing.applied()
        yield newer_methods.patches.applied()


@_compiled.wrap(
    "<Container>._conform_to_outputs",
    reason="For a dict of outputs, a misspelt name would be passed over, and a layer's name "
    "refused.",
    when="train_step and not keras3",
    on=lambda model: [type(model.compiled_loss).__base__],
)
def _outputs_by_name(conform: Callable[..., Any], container: Any, y_pred: Any, given: Any) -> Any:
    outputs = Places.of(y_pred, container._output_names) if isinstance(given, Mapping) else None
    if outputs is not None and not outputs.is_single:
        values = outputs.values_in(given, "A dict of targets, weights, losses or metrics")
        given = dict(zip(outputs.keys, values))
    return conform(container, y_pred, given)


@_compiled.wrap(
    "<MetricsContainer>.update_state",
    reason="Metrics that take no sample weights would count the padding behind a mask.",
    when="not masks_reach_metrics",
    on=lambda model: [type(model.compiled_metrics)],
)
def _mask_for_all_metrics(
    update: Callable[..., Any], container: Any, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    masks = list(map(internals.mask_of, nest.flatten(y_pred)))
    if all(mask is None for mask in masks):
        return update(container, y_true, y_pred, sample_weight)
    if not container._built:
        container._build(y_pred, container._conform_to_outputs(y_pred, y_true))

    def masked(metric: Metric, mask: Tensor | None) -> object:
        return metric and types.SimpleNamespace(
            update_state=functools.partial(metric.update_state, sample_weight=mask)
        )

    stand_ins = [
        [masked(each, mask) for each in metrics] for metrics, mask in zip(container._metrics, masks)
    ]
    with temporarily(container, _metrics=stand_ins):
        return update(container, y_true, y_pred, sample_weight)


@_compiled.wrap(
    "<compile_utils>.match_dtype_and_rank",
    reason="Half precision would round the number of a class.",
    when="train_step and not integer_targets",
    on=lambda model: [sys.modules[type(model.compiled_loss).__module__]],
)
def _unrounded_targets(match: Callable[..., Any], y_true: Any, y_pred: Any, weight: object) -> Any:
    if y_true.dtype.is_integer and y_pred.dtype in (tf.float16, tf.bfloat16):
        mask, y_pred = getattr(y_pred, "_keras_mask", None), tf.cast(y_pred, tf.float32)
        y_pred._keras_mask = mask
    return match(y_true, y_pred, weight)


@_in_scope.wrap(
    "tf.keras.optimizers.Optimizer.__init__",
    reason="`clipnorm` and `clipvalue` would be refused under a strategy.",
    when="train_step and not optimizer_clips",
    link="https://github.com/tensorflow/tensorflow/issues/33929",
)
def _allow_clipping(
    init: Callable[..., None], optimizer: Optimizer, *args: object, **kwargs: object
) -> None:
    clipping = {name: kwargs.pop(name, None) for name in ("clipnorm", "clipvalue")}
    init(optimizer, *args, **kwargs)
    vars(optimizer).update(clipping)


@_tracing.replace(
    "tf.keras.optimizers.Optimizer._clip_gradients",
    reason="It refuses strategies, and tfcompat clips after the sum across replicas.",
    when="train_step and not optimizer_clips",
    link="https://github.com/tensorflow/tensorflow/issues/33929",
)
def _leave_clipping_to_us(optimizer: Optimizer, gradients: list[Tensor]) -> list[Tensor]:
    return gradients
