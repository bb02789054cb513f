"""Keras 2 with ``train_step``: TensorFlow 2.2 to 2.15, and ``tf_keras``."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable, Iterator

from tfcompat._backend.keras2 import newer_methods
from tfcompat._backend.keras_base import Keras
from tfcompat._backend.patching import Hook, replace, wrap
from tfcompat._backend.tf import has, tf


class Keras2(Keras):
    """The step is the model's own."""

    def compilation(self, model: Any) -> Any:
        return getattr(model, "compiled_loss", None)

    def step_hooks(self, model: Any, mode: str) -> Iterator[Hook]:
        yield from super().step_hooks(model, mode)
        if self.compilation(model) is not None and not has.integer_targets:
            module = sys.modules[type(model.compiled_loss).__module__]
            yield wrap(module, "match_dtype_and_rank", _unrounded)
        if self.compilation(model) is not None and self.has_own(model, f"{mode}_step"):
            yield wrap(
                type(model.compiled_loss), "__call__", functools.partial(_with_metrics, model)
            )

    def steps_per_execution(self, model: Any) -> int:
        variable = getattr(model, "_steps_per_execution", None)
        return 1 if variable is None else int(self.values([variable])[0])

    def count_step(self, model: Any, mode: str) -> None:
        counter = getattr(model, f"_{mode}_counter", None)  # TensorBoard's step.
        if counter is not None:
            counter.assign_add(1)

    def begin(self, model: Any, mode: str) -> None:
        counter = getattr(model, f"_{mode}_counter", None)
        if counter is not None:
            counter.assign(0)

    def resume(self, model: Any, epoch: int, steps: int | None) -> tuple[int, int]:
        if hasattr(model, "_maybe_load_initial_counters_from_ckpt"):
            epoch, step = model._maybe_load_initial_counters_from_ckpt(steps, epoch)
            return int(epoch), int(step)
        return int(model._maybe_load_initial_epoch_from_ckpt(epoch)), 0

    def scope_hooks(self) -> Iterator[Hook]:
        if not has.optimizer_clips:
            yield wrap(tf.keras.optimizers.Optimizer, "__init__", _allow_clipping)

    def trace_hooks(self) -> Iterator[Hook]:
        yield from super().trace_hooks()
        if not has.optimizer_clips:  # ``clip`` takes its place, also under a strategy.
            yield replace(tf.keras.optimizers.Optimizer, "_clip_gradients", lambda _, grads: grads)
        if not has.compute_loss:
            yield from newer_methods.hooks()


def _with_metrics(
    model: Any, call: Callable[..., Any], loss: Any, y_true: Any, y_pred: Any, *a: Any, **kw: Any
) -> Any:
    """Today's steps update ``self.metrics`` one by one; Keras 2 lists only those already used."""
    metrics = model.compiled_metrics
    if loss is model.compiled_loss and y_true is not None and not metrics._built:
        build = getattr(metrics, "build", None) or metrics._build
        build(y_pred, metrics._conform_to_outputs(y_pred, y_true))
    return call(loss, y_true, y_pred, *a, **kw)


def _unrounded(match: Callable[..., Any], y_true: Any, y_pred: Any, weight: Any) -> Any:
    """Half precision would round a class's number."""
    if y_true.dtype.is_integer and y_pred.dtype in (tf.float16, tf.bfloat16):
        mask, y_pred = getattr(y_pred, "_keras_mask", None), tf.cast(y_pred, tf.float32)
        y_pred._keras_mask = mask
    return match(y_true, y_pred, weight)


def _allow_clipping(init: Callable[..., None], optimizer: Any, *args: Any, **kwargs: Any) -> None:
    """2.2 and 2.3 refuse to make a clipping optimizer under a strategy."""
    clipping = {name: kwargs.pop(name, None) for name in ("clipnorm", "clipvalue")}
    init(optimizer, *args, **kwargs)
    vars(optimizer).update(clipping)
