"""Keras 2 with ``train_step``: TensorFlow 2.2 to 2.15, and ``tf_keras``."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable, Iterator

from tfcompat._backend.keras2 import newer_methods
from tfcompat._backend.keras_base import Keras
from tfcompat._backend.patches import Applied, Patch, wrap
from tfcompat._backend.protocols import Model, Optimizer
from tfcompat._backend.tf import tf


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
        if self.has_own(model, f"{mode}_step"):
            with_metrics = functools.partial(_with_metrics, model)
            yield wrap(Patch.BUILD_METRICS_WITH_LOSS, with_metrics, on=[container])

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


def _with_metrics(
    model: Model, call: Callable[..., Any], loss: Any, y_true: Any, y_pred: Any, *a: Any, **kw: Any
) -> Any:
    metrics = model.compiled_metrics
    if loss is model.compiled_loss and y_true is not None and not metrics._built:
        build = getattr(metrics, "build", None) or metrics._build
        build(y_pred, metrics._conform_to_outputs(y_pred, y_true))
    return call(loss, y_true, y_pred, *a, **kw)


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
