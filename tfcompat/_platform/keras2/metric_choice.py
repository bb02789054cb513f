"""Decide what ``"accuracy"`` and ``"crossentropy"`` stand for when a metric gets its values."""

from __future__ import annotations

from typing import Any

from tfcompat._platform.autograph import unconverted
from tfcompat._platform.protocols import Metric, Tensor
from tfcompat._platform.tf import dims, tf

_KINDS = {
    "accuracy": "accuracy",
    "acc": "accuracy",
    "crossentropy": "crossentropy",
    "ce": "crossentropy",
}


def depends_on_values(name: object) -> bool:
    """Whether this is a name that stands for a binary, a sparse or a categorical metric."""
    return isinstance(name, str) and name.lower() in _KINDS


def choose_on_update(metric: Metric, name: str) -> None:
    """Have a mean of a function take the function that fits each update's shapes."""
    update = metric.update_state

    @unconverted
    def choosing(y_true: Tensor, y_pred: Tensor, sample_weight: object = None) -> Any:
        target, prediction = dims(y_true) or [None], dims(y_pred) or [None]
        if prediction[-1] == 1 or len(prediction) == 1:
            kind = "binary"
        elif len(target) < len(prediction) or target[-1] == 1:
            kind = "sparse_categorical"
        else:
            kind = "categorical"
        metric._fn = getattr(tf.keras.metrics, f"{kind}_{_KINDS[name.lower()]}")
        return update(y_true, y_pred, sample_weight)

    vars(metric)["update_state"] = choosing
