"""Stop a file's settings from taking more memory than its weights justify."""

from __future__ import annotations

import threading
from typing import Any, Callable

from tfcompat._errors import ModelFileError
from tfcompat._loading import limits
from tfcompat._loading.description import Spec, size_of, specs
from tfcompat._platform.patching import Applied, Patch, wrap
from tfcompat._platform.tf import tf


def for_weights_of(root: Spec) -> Applied:
    """Layers that this thread builds get room for the stored weights, and a little more."""
    states = [each.state for each in specs(root) if each.state]
    stored = sum(array.size for array in {a for state in states for a in state.arrays()})
    left, thread = 2 * stored + limits.FREE_NUMBERS, threading.get_ident()

    def add_weight(original: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal left
        given = (kwargs.get("shape"), *args[:2])
        shape = next(
            (each for each in given if isinstance(each, (tuple, list, tf.TensorShape))), ()
        )
        if threading.get_ident() == thread:
            left -= abs(size_of(size or 1 for size in getattr(shape, "as_list", lambda: shape)()))
            if left < 0:
                raise ModelFileError(
                    f"Its layer {layer.name!r} asks for weights of the shape {tuple(shape)}, but "
                    f"the whole file has only {stored:,} numbers."
                )
        return original(layer, *args, **kwargs)

    return wrap(Patch.LIMIT_WEIGHTS, add_weight)
