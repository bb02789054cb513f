"""Have ``tf.train.Checkpoint`` find a layer's weights under the names that Keras 2 stored."""

from __future__ import annotations

import re
from typing import Any, Callable

from tfcompat._keras2 import object_graph
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import tf

patches = Patches(Span.KERAS2, when="keras3")


def _under_old_name(layer: Layer, name: str) -> Any:
    number = re.fullmatch(r"layer_with_weights-(\d+)", name)
    if number:
        return next(iter(object_graph.numbered_layers(layer)[int(number.group(1)) :]), None)
    own = layer._trainable_variables + layer._non_trainable_variables
    held = vars(layer).get(f"_{name}")
    named = [each for each in own if each is held or name in (each.name, f"depthwise_{each.name}")]
    return named[0] if len(named) == 1 else None


@patches.wrap(
    "tf.keras.layers.Layer._lookup_dependency",
    reason="A checkpoint of Keras 2's would leave the weights as they are.",
)
def _find_by_old_name(find: Callable[..., Any], layer: Layer, name: str, *args: object) -> Any:
    found = find(layer, name, *args)
    return _under_old_name(layer, name) if found is None else found


@patches.wrap(
    "tf.keras.layers.Layer._maybe_build",
    reason="The same, for weights that are made after the checkpoint was read.",
    order=1,
)
def _restore_once_built(build: Callable[..., None], layer: Layer, call_spec: object) -> None:
    build(layer, call_spec)
    for name in list(vars(layer).get("_self_unconditional_deferred_dependencies", ())):
        found = _under_old_name(layer, name)
        if found is not None and getattr(found, "_value", found) is not None:
            with tf.init_scope():
                layer._handle_deferred_dependencies(name, found)
