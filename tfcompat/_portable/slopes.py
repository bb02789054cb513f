"""``hard_sigmoid`` with Keras 3's slope. It is saved under a name of its own."""

from __future__ import annotations

import sys
from typing import Any, Callable

from tfcompat._platform.autograph import unconverted
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import (
    Patches,
    Span,
)
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import tf
from tfcompat._portable import saved

_KERAS2_HARD_SIGMOID = tf.keras.activations.hard_sigmoid
patches = Patches(Span.PORTABLE, when="not keras3")


@patches.replace("tf.keras.activations.hard_sigmoid", reason="It may also be called directly.")
@unconverted
def hard_sigmoid_sixth(x: Tensor) -> Tensor:
    """``hard_sigmoid`` in Keras 3."""
    return tf.nn.relu6(x + 3.0) / 6.0


def register() -> None:
    """Let Keras 2 load a model that was saved with it."""
    tf.keras.utils.get_custom_objects()[hard_sigmoid_sixth.__name__] = hard_sigmoid_sixth


@patches.wrap(
    "<the module of activations>.get",
    reason="`hard_sigmoid` has a slope of 1/5 in Keras 2, and of 1/6 in Keras 3.",
    on=lambda: [sys.modules[tf.keras.activations.get.__module__]],
)
def _todays_slope(find: Callable[[Any], Any], identifier: object) -> Any:
    found = find(identifier)
    if getattr(found, "__name__", None) != "hard_sigmoid" or not is_library(found.__module__):
        return found
    return _KERAS2_HARD_SIGMOID if saved.is_loading() else hard_sigmoid_sixth
