"""``compute_loss`` and ``compute_metrics``, so that today's ``train_step`` runs before 2.8."""

from __future__ import annotations

from typing import Any

from tfcompat._platform.autograph import unconverted
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Model

patches = Patches(Span.TRACE, when="not compute_loss")


@patches.add("tf.keras.Model.compute_loss", reason="Today's steps call it.")
@unconverted
def compute_loss(
    model: Model,
    x: object = None,
    y: object = None,
    y_pred: object = None,
    sample_weight: object = None,
) -> Any:
    """The compiled loss plus the layers' own."""
    return model.compiled_loss(y, y_pred, sample_weight, regularization_losses=model.losses)


@patches.add("tf.keras.Model.compute_metrics", reason="Today's steps call it.")
@unconverted
def compute_metrics(
    model: Model, x: object, y: object, y_pred: object, sample_weight: object = None
) -> Any:
    """Update the compiled metrics, and return the results of all."""
    model.compiled_metrics.update_state(y, y_pred, sample_weight)
    return {metric.name: metric.result() for metric in model.metrics}
