"""``predict_classes``, ``reset_states`` and ``next``."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._common.state import PerThread
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Metric, Model
from tfcompat._platform.tf import tf

#: The metric whose own ``reset_states`` is running, and may call that of its base.
_resetting: PerThread[object] = PerThread(None)


patches = Patches(Span.KERAS2, when="keras3")


@patches.add(
    "tf.keras.Sequential.predict_classes",
    reason="What it returns depends on the number of outputs.",
    when="not predicts_classes",
)
def _predict_classes(model: Model, x: object, batch_size: int = 32, verbose: int = 0) -> Any:
    scores = model.predict(x, batch_size=batch_size, verbose=verbose)
    return scores.argmax(axis=-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32")


@patches.add(
    "tf.keras.Model.reset_states",
    "tf.keras.metrics.Metric.reset_states",
    reason="Models reset their recurrent layers, and metrics have this older name.",
)
def _reset_states(owner: Any) -> None:
    if isinstance(owner, tf.keras.metrics.Metric):
        with _resetting.set_to(owner):
            owner.reset_state()
        return
    for layer in owner._flatten_layers(include_self=False):
        if getattr(layer, "stateful", False) and hasattr(layer, "reset_state"):
            layer.reset_state()


@patches.wrap(
    "tf.keras.metrics.Metric.reset_state",
    reason="A metric of yours may define only `reset_states`.",
)
def _own_reset_states(reset: Callable[[Any], None], metric: Metric) -> None:
    if type(metric).reset_states is _reset_states or _resetting.get() is metric:
        reset(metric)
    else:
        with _resetting.set_to(metric):
            metric.reset_states()


@patches.add(
    "keras.src.legacy.preprocessing.image:Iterator.next",
    reason="Scripts take an `ImageDataGenerator`'s batches with it.",
)
def _next_batch(batches: Any) -> Any:
    return next(batches)
