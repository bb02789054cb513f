"""``hard_sigmoid`` with Keras 3's slope. It is saved under a name of its own."""

from __future__ import annotations

import sys
from typing import Any, Callable, Iterator

from tfcompat._platform.autograph import unconverted
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Applied, PortablePatch, instead, wrap
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import tf
from tfcompat._portable import saved


@unconverted
def hard_sigmoid_sixth(x: Tensor) -> Tensor:
    """``hard_sigmoid`` in Keras 3."""
    return tf.nn.relu6(x + 3.0) / 6.0


def patches() -> Iterator[Applied]:
    """Patches on Keras 2's activations."""
    tf.keras.utils.get_custom_objects()[hard_sigmoid_sixth.__name__] = hard_sigmoid_sixth
    own = tf.keras.activations.hard_sigmoid

    def get(find: Callable[[Any], Any], identifier: Any) -> Any:
        found = find(identifier)
        if getattr(found, "__name__", None) != own.__name__ or not is_library(found.__module__):
            return found
        return own if saved.is_loading() else hard_sigmoid_sixth

    yield wrap(PortablePatch.TODAYS_SLOPE, get, [sys.modules[tf.keras.activations.get.__module__]])
    yield wrap(PortablePatch.TODAYS_SLOPE_IN_CALLS, instead(hard_sigmoid_sixth))
