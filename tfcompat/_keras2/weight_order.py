"""The order in which a layer or a model lists its weights."""

from __future__ import annotations

import collections
from typing import Any, Callable, ContextManager

from tfcompat._common.state import PerThread
from tfcompat._loading.private import attributes
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import tf
from tfcompat._portable.defaults import is_loading

_is_plain = PerThread(False)


patches = Patches(Span.KERAS2, when="keras3")


def as_in_files(is_plain: bool = True) -> ContextManager[None]:
    """Keep Keras 3's order inside a ``with``, since its files list weights and slots in it."""
    return _is_plain.set_to(is_plain)


def layers_of(model: Model) -> list[Any]:
    """Its layers, in the order that holds now."""
    return model.layers if _is_plain.get() else _by_keys(model, model.layers, lambda each: [each])


def _by_keys(holder: Layer, listed: list[Any], parts_of: Callable[[Any], list[Any]]) -> list[Any]:
    """Sort what belongs to the layers in each of the holder's dicts by the dict's keys."""
    listed = list(listed)
    for held in attributes(holder).values():
        if isinstance(held, dict) and not isinstance(held, collections.OrderedDict):
            keys = sorted(key for key in held if isinstance(held[key], tf.keras.layers.Layer))
            parts = [part for key in keys for part in parts_of(held[key])]
            ranks = {id(part): at for at, part in enumerate(parts)}
            places = [at for at, each in enumerate(listed) if id(each) in ranks]
            moved = sorted((listed[at] for at in places), key=lambda each: ranks[id(each)])
            for at, each in zip(places, moved):
                listed[at] = each
    return listed


@patches.wrap(
    "tf.keras.layers.Layer.{weights,variables}",
    reason="A model lists its own weights last, a layer its trainable ones first, and a dict its "
    "layers by their keys.",
)
def _old_order(get: Callable[[Any], list[Any]], layer: Layer) -> list[Any]:
    weights = get(layer)
    if _is_plain.get() or is_loading():
        return weights
    if not is_library(type(layer).__module__):
        weights = _by_keys(layer, weights, lambda each: _old_order(get, each))
    if isinstance(layer, tf.keras.Model):
        own = set(map(id, layer._trainable_variables + layer._non_trainable_variables))
        return sorted(weights, key=lambda each: id(each) in own) if own else weights
    return sorted(weights, key=lambda each: not each.trainable) if layer._layers else weights
