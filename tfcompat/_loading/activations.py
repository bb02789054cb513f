"""Activations that some releases lack, or compute in another way."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform.autograph import unconverted
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import has, tf
from tfcompat._portable.defaults import hard_sigmoid_sixth as hard_sigmoid_sixth

#: The running Keras's ``hard_sigmoid`` of an input times this is the other generation's.
SLOPE_RATIO = 6 / 5 if has.keras3 else 5 / 6


def hard_sigmoid_fifth(x: Tensor) -> Tensor:
    """``hard_sigmoid`` up to Keras 2."""
    return tf.clip_by_value(x * 0.2 + 0.5, 0.0, 1.0)


def stored_hard_silu(x: Tensor) -> Tensor:
    return x * hard_sigmoid_sixth(x)


def stored_silu(x: Tensor) -> Tensor:
    return x * tf.sigmoid(x)


def stored_gelu(x: Tensor) -> Tensor:
    return x * 0.5 * (1.0 + tf.math.erf(x * 0.5**0.5))


def stored_mish(x: Tensor) -> Tensor:
    return x * tf.tanh(tf.nn.softplus(x))


def stored_relu6(x: Tensor) -> Tensor:
    return tf.nn.relu6(x)


def stored_leaky_relu(x: Tensor) -> Tensor:
    return tf.nn.leaky_relu(x)


def stored_log_softmax(x: Tensor) -> Tensor:
    return tf.nn.log_softmax(x)


#: Saved models name them, so the names must stay.
STAND_INS: dict[str, Callable[[Any], Any]] = {
    each.__name__: unconverted(each)
    for each in (
        *(hard_sigmoid_fifth, hard_sigmoid_sixth, stored_hard_silu, stored_silu, stored_gelu),
        *(stored_mish, stored_relu6, stored_leaky_relu, stored_log_softmax),
    )
}
_OTHER_NAMES = {
    "softmax_v2": "softmax",
    "log_softmax_v2": "log_softmax",
    "swish": "silu",
    "hard_swish": "hard_silu",
}
tf.keras.utils.get_custom_objects().update(STAND_INS)


def named(name: str) -> Callable[[Any], Any] | None:
    """Keras's activation of this name, or else ours."""
    usual = _OTHER_NAMES.get(name, name)
    for each in (usual, name):
        if each not in ("get", "serialize", "deserialize") and not each.startswith("_"):
            if callable(getattr(tf.keras.activations, each, None)):
                return getattr(tf.keras.activations, each)
    return STAND_INS.get(name) or STAND_INS.get(f"stored_{usual}")
