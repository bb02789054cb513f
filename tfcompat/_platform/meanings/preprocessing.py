"""Faults of early Keras 3 in layers that prepare numbers."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from tfcompat._platform.meanings.rules import patches
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import has, tf


@patches.wrap(
    "tf.keras.layers.Discretization.__call__",
    reason="In a graph it would cut the fractions off its inputs before it finds their bins.",
    when="not bins_fractions",
)
def _bins_of_fractions(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    return (call if has.bins_fractions else tf.keras.layers.Layer.__call__)(layer, *args, **kwargs)


@patches.wrap(
    "tf.keras.layers.Normalization.__init__",
    reason="It would refuse one mean and one variance for all features.",
    when="not broadcasts_means",
)
def _single_mean(init: Callable[..., None], layer: Any, *args: object, **kwargs: object) -> None:
    init(layer, *args, **kwargs)
    if np.isscalar(layer.input_mean) and np.isscalar(layer.input_variance):
        layer.axis = ()
