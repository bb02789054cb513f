"""A model's configuration, under names that are the same on every release."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import numpy as np

from tfcompat._model_state import layer_paths
from tfcompat._platform.protocols import Model, Optimizer
from tfcompat._platform.tf import nest, tf

#: What releases spell differently, and what has no part in the arithmetic.
_IGNORED = ("name", "dtype", "implementation", "jit_compile", "is_legacy_optimizer", "function")
_SCALINGS = {(1, "fan_avg"): "glorot", (2, "fan_in"): "he", (1, "fan_in"): "lecun"}


def of_model(model: Model) -> dict[str, str]:
    """The settings of its optimizer, its loss and each of its layers that has weights."""
    found = {}
    if getattr(model, "optimizer", None) is not None:
        found.update(of_optimizer(model.optimizer))
    losses = nest.flatten(getattr(model, "loss", None) or [])
    names = (getattr(each, "__name__", None) or getattr(each, "name", each) for each in losses)
    found["loss"] = ", ".join(name for name in names if isinstance(name, str))
    for path, layer in (
        layer_paths.layers(model) if isinstance(model, tf.keras.layers.Layer) else ()
    ):
        if layer is not model:
            found.update((f"{path}{name}", value) for name, value in _configured(layer))
    return found


def of_optimizer(optimizer: Optimizer) -> dict[str, str]:
    """Its class and its numbers."""
    found = {"optimizer": type(optimizer).__name__}
    for name, value in _configured(optimizer):
        found[f"optimizer/{'learning_rate' if name == 'lr' else name}"] = value
    return found


def _configured(owner: Any) -> Iterator[tuple[str, str]]:
    config = {}
    with contextlib.suppress(Exception):  # The user's own classes need not have one.
        config = owner.get_config()
    for name, value in config.items():
        if name.endswith("_initializer") and getattr(owner, name, None) is not None:
            yield name, _initializer(getattr(owner, name))
        elif isinstance(value, (float, np.floating)):
            yield name, f"{value:.6g}"
        elif isinstance(value, (bool, int, str)) and name not in _IGNORED:
            yield name, str(value)


def _initializer(initializer: Any) -> str:
    # Releases disagree on which of Keras's named initializers is a class of its own.
    if hasattr(initializer, "scale") and hasattr(initializer, "mode"):
        scale, mode = initializer.scale, initializer.mode
        family = _SCALINGS.get((scale, mode), f"variance_scaling({scale:g}, {mode})")
        return f"{family}_{initializer.distribution.replace('truncated_', '', 1)}"
    name = getattr(initializer, "__name__", type(initializer).__name__)
    names = ("value", "mean", "stddev", "minval", "maxval", "gain")
    values = [getattr(initializer, each, None) for each in names]
    numbers = ", ".join(f"{value:g}" for value in values if isinstance(value, (int, float)))
    return f"{name}({numbers})"
