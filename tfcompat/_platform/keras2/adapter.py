"""Keras 2 with ``train_step``: TensorFlow 2.2 to 2.15, and ``tf_keras``."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any, Callable, Iterator, Mapping

from tfcompat._common.state import temporarily
from tfcompat._platform import internals
from tfcompat._platform.by_name import Places
from tfcompat._platform.keras2 import newer_methods
from tfcompat._platform.keras2.listed_metrics import ListedMetrics
from tfcompat._platform.keras_base import Keras
from tfcompat._platform.patching import Applied, Patch, wrap
from tfcompat._platform.protocols import Metric, Model, Optimizer, Tensor
from tfcompat._platform.tf import nest, tf


class Keras2(Keras):
    """The step is the model's own."""

    def compilation(self, model: Model) -> Any:
        return getattr(model, "compiled_loss", None)

    def step_patches(self, model: Model, mode: str) -> Iterator[Applied]:
        yield from super().step_patches(model, mode)
        if self.compilation(model) is None:
            return
        container = type(model.compiled_loss)
        yield wrap(Patch.UNROUNDED_TARGETS, _unrounded, on=[sys.modules[container.__module__]])
        yield wrap(Patch.OUTPUTS_BY_NAME, _by_name, on=[container.__base__])
        yield wrap(Patch.MASK_FOR_ALL_METRICS, _with_masks, on=[type(model.compiled_metrics)])
        if self.has_own(model, f"{mode}_step"):
            yield from ListedMetrics(model).patches()

    def steps_per_execution(self, model: Model) -> int:
        variable = getattr(model, "_steps_per_execution", None)
        return 1 if variable is None else int(self.values([variable])[0])

    def count_step(self, model: Model, mode: str) -> None:
        counter = getattr(model, f"_{mode}_counter", None)  # TensorBoard's step.
        if counter is not None:
            counter.assign_add(1)

    def begin(self, model: Model, mode: str) -> None:
        counter = getattr(model, f"_{mode}_counter", None)
        if counter is not None:
            counter.assign(0)

    def resume(self, model: Model, epoch: int, steps: int | None) -> tuple[int, int]:
        if hasattr(model, "_maybe_load_initial_counters_from_ckpt"):
            epoch, step = model._maybe_load_initial_counters_from_ckpt(steps, epoch)
            return int(epoch), int(step)
        return int(model._maybe_load_initial_epoch_from_ckpt(epoch)), 0

    def scope_patches(self) -> Iterator[Applied]:
        yield wrap(Patch.ALLOW_CLIPPING, _allow_clipping)

    def trace_patches(self) -> Iterator[Applied]:
        yield from super().trace_patches()
        yield wrap(Patch.LEAVE_CLIPPING_TO_US, lambda _, optimizer, gradients: gradients)
        yield from newer_methods.patches()


def _by_name(conform: Callable[..., Any], container: Any, y_pred: Any, given: Any) -> Any:
    outputs = Places.of(y_pred, container._output_names) if isinstance(given, Mapping) else None
    if outputs is not None and not outputs.is_single:
        values = outputs.values_in(given, "A dict of targets, weights, losses or metrics")
        given = dict(zip(outputs.keys, values))
    return conform(container, y_pred, given)


def _with_masks(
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


def _unrounded(match: Callable[..., Any], y_true: Any, y_pred: Any, weight: Any) -> Any:
    if y_true.dtype.is_integer and y_pred.dtype in (tf.float16, tf.bfloat16):
        mask, y_pred = getattr(y_pred, "_keras_mask", None), tf.cast(y_pred, tf.float32)
        y_pred._keras_mask = mask
    return match(y_true, y_pred, weight)


def _allow_clipping(
    init: Callable[..., None], optimizer: Optimizer, *args: Any, **kwargs: Any
) -> None:
    clipping = {name: kwargs.pop(name, None) for name in ("clipnorm", "clipvalue")}
    init(optimizer, *args, **kwargs)
    vars(optimizer).update(clipping)
