"""The order in which a layer or a model lists its weights."""

from __future__ import annotations

from typing import Any, Callable, ContextManager

from tfcompat._common.state import PerThread
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import tf
from tfcompat._portable.defaults import is_loading

_is_plain = PerThread(False)


patches = Patches(Span.KERAS2, when="keras3")


def as_in_files(is_plain: bool = True) -> ContextManager[None]:
    """Keep Keras 3's order inside a ``with``, since its files list weights and slots in it."""
    return _is_plain.set_to(is_plain)


@patches.wrap(
    "tf.keras.layers.Layer.{weights,variables}",
    reason="A model lists its own weights last, and a layer its trainable ones first.",
)
def _old_order(get: Callable[[Any], list[Any]], layer: Layer) -> list[Any]:
    weights = get(layer)
    if _is_plain.get() or is_loading():
        return weights
    if isinstance(layer, tf.keras.Model):
        own = set(map(id, layer._trainable_variables + layer._non_trainable_variables))
        return sorted(weights, key=lambda each: id(each) in own) if own else weights
    return sorted(weights, key=lambda each: not each.trainable) if layer._layers else weights
