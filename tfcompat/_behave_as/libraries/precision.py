"""``tf.keras.mixed_precision.experimental``, in the terms of the API that followed it."""

from __future__ import annotations

import importlib
from typing import Any

from tfcompat._errors import UnsupportedError

_v2: Any = importlib.import_module("tensorflow.compat.v2")
_today = _v2.keras.mixed_precision
set_policy = _today.set_global_policy


class Policy(_today.Policy):  # type: ignore[name-defined]
    """A policy, which also told how the loss is scaled."""

    def __init__(self, name: str, loss_scale: object = "auto") -> None:
        super().__init__(name)
        self.loss_scale = "dynamic" if name == "mixed_float16" else None
        if loss_scale not in ("auto", self.loss_scale):
            raise UnsupportedError(
                f"A policy can no longer hold loss_scale={loss_scale!r}. Leave it out, and wrap "
                "the optimizer in a LossScaleOptimizer with that scale."
            )


class _TakingLossScale(type):
    def __call__(cls, optimizer: Any, loss_scale: Any) -> Any:
        wrap = _today.LossScaleOptimizer
        if loss_scale == "dynamic":
            return wrap(optimizer)
        if hasattr(loss_scale, "increment_period"):
            return wrap(optimizer, True, loss_scale.initial_loss_scale, loss_scale.increment_period)
        return wrap(optimizer, False, float(loss_scale() if callable(loss_scale) else loss_scale))

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _today.LossScaleOptimizer)


class LossScaleOptimizer(metaclass=_TakingLossScale):
    """Makes today's optimizer from a scale that is ``"dynamic"``, a number or a ``LossScale``."""


def get_layer_policy(layer: Any) -> Any:
    """The policy that a layer computes by."""
    return layer.dtype_policy
