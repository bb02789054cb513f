"""Find the layers within a layer, which these releases do not list."""

from __future__ import annotations

from typing import Any

from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import tf

_Layer = tf.keras.layers.Layer


def layers_within(layer: Layer) -> list[Any]:
    """A layer and all layers within it, each once, in the order of their definition."""
    found = {id(layer): layer}
    for child in [*getattr(layer, "_layers", ()), *_wrapped(layer)]:
        members = getattr(child, "layers", ()) if not isinstance(child, _Layer) else [child]
        for member in members:
            found.update((id(each), each) for each in layers_within(member))
    return list(found.values())


def _wrapped(layer: Layer) -> list[Any]:
    # 1.13 does not track the layers inside an RNN or a wrapper.
    names = ("cell", "layer", "forward_layer", "backward_layer")
    inner = [vars(layer).get(name) for name in names] + list(vars(layer).get("cells", ()))
    return [each for each in inner if isinstance(each, _Layer)]
