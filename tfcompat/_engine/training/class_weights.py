"""Turn ``class_weight`` into sample weights."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfcompat._backend.protocols import Model
from tfcompat._backend.tf import nest, tf
from tfcompat._engine.input.batch import Batch
from tfcompat._errors import InputError


class ClassWeights:
    """Turns ``class_weight`` into sample weights. A class that is not named weighs 1."""

    def __init__(self, weights: Any, model: Model) -> None:
        try:
            self._weights = {int(label): float(weight) for label, weight in weights.items()}
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"class_weight must map class numbers to weights, as {{0: 1.0, 1: 5.0}} does, "
                f"not {weights!r}."
            ) from error

    def __call__(self, batch: Batch) -> Batch:
        x, y, given = batch.parts()
        targets = [target for target in nest.flatten(y) if target is not None]
        if len(targets) != 1:
            raise InputError(
                f"class_weight needs one array of targets, but there are {len(targets)}. For "
                "several outputs, use sample_weight."
            )
        labels = targets[0]
        if labels.ndim > 1:
            labels = labels.argmax(-1) if labels.shape[-1] > 1 else labels[..., 0]
        labels = np.round(labels.astype("float64"))
        weights = np.ones(labels.shape, tf.keras.backend.floatx())
        for label, weight in self._weights.items():
            weights[labels == label] = weight
        if given is not None:
            (given,) = nest.flatten(given)
            weights = (weights.T * given.T).T  # Aligns the rows, whichever has more axes.
        return Batch.of(x, y, weights, "the data")
