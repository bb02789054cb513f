"""``predict_classes`` and ``reset_states``."""

from __future__ import annotations

from typing import Any, Callable, Iterator

from tfcompat._common.state import PerThread
from tfcompat._platform.patching import Applied, Keras2Patch, provide, wrap
from tfcompat._platform.tf import tf

#: The metric whose own ``reset_states`` is running, and may call that of its base.
_resetting: PerThread[object] = PerThread(None)


def patches() -> Iterator[Applied]:
    """Additions to models and metrics."""
    yield provide(Keras2Patch.PREDICT_CLASSES, _predict_classes)
    yield provide(Keras2Patch.RESET_STATES, _reset_states)
    yield wrap(Keras2Patch.OWN_RESET_STATES, _reset_state)


def _predict_classes(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    scores = model.predict(x, batch_size=batch_size, verbose=verbose)
    return scores.argmax(axis=-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32")


def _reset_states(owner: Any) -> None:
    if isinstance(owner, tf.keras.metrics.Metric):
        with _resetting.set_to(owner):
            owner.reset_state()
        return
    for layer in owner._flatten_layers(include_self=False):
        if getattr(layer, "stateful", False) and hasattr(layer, "reset_state"):
            layer.reset_state()


def _reset_state(reset: Callable[[Any], None], metric: Any) -> None:
    if type(metric).reset_states is _reset_states or _resetting.get() is metric:
        reset(metric)
    else:
        with _resetting.set_to(metric):
            metric.reset_states()
