"""Keras's dropout and noise layers, with portable draws."""

from __future__ import annotations

import math
from typing import Any, Callable

from tfcompat._model_state import layer_paths
from tfcompat._platform import replica_context
from tfcompat._platform.patching import Classes, Patches, Span, Target
from tfcompat._platform.protocols import NoiseLayer, Tensor
from tfcompat._platform.tf import dims, is_tensor, sizes_of, tf
from tfcompat._portable import uncovered
from tfcompat._portable.draws import Noise, is_training, noise_for, shape_to_draw

_layers = tf.keras.layers
#: The value at which SELU saturates.
_SELU_FLOOR = -1.6732632423543772 * 1.0507009873554805


def _noise_shape(layer: NoiseLayer, x: Tensor) -> list[Any]:
    sizes = shape_to_draw(x)
    if any(cls.__name__.startswith("SpatialDropout") for cls in type(layer).__mro__):
        first = getattr(layer, "data_format", None) == "channels_first"
        channels = 1 if first else len(sizes) - 1
        return [size if axis in (0, channels) else 1 for axis, size in enumerate(sizes)]
    given = layer.noise_shape
    if given is None:
        return sizes
    given = tf.unstack(given) if is_tensor(given) else list(given)
    given = [1] * (len(sizes) - len(given)) + given
    return [size if wanted is None else wanted for wanted, size in zip(given, sizes)]


def _dropout(layer: NoiseLayer, x: Tensor, noise: Noise) -> Any:
    return x * noise.kept(_noise_shape(layer, x), layer.rate, x.dtype)


def _alpha_dropout(layer: NoiseLayer, x: Tensor, noise: Noise) -> Any:
    rate = layer.rate
    kept = tf.cast(noise.uniform(_noise_shape(layer, x)) >= rate, x.dtype)
    scale = ((1 - rate) * (1 + rate * _SELU_FLOOR**2)) ** -0.5
    return scale * (x * kept + _SELU_FLOOR * (1 - kept) - _SELU_FLOOR * rate)


def _gaussian_dropout(layer: NoiseLayer, x: Tensor, noise: Noise) -> Any:
    deviation = math.sqrt(layer.rate / (1 - layer.rate))
    return x * tf.cast(1 + deviation * noise.normal(shape_to_draw(x)), x.dtype)


def _gaussian_noise(layer: NoiseLayer, x: Tensor, noise: Noise) -> Any:
    return x + tf.cast(layer.stddev * noise.normal(shape_to_draw(x)), x.dtype)


_CHANGES = {
    "Dropout": _dropout,
    "AlphaDropout": _alpha_dropout,
    "GaussianDropout": _gaussian_dropout,
    "GaussianNoise": _gaussian_noise,
}
_RANDOM = tuple(getattr(_layers, name) for name in _CHANGES if hasattr(_layers, name))


patches = Patches(Span.PORTABLE)


@patches.wrap(
    "<each dropout and noise layer>.call",
    reason="One seed gives other masks on other releases, and on other numbers of replicas.",
    classes=Classes.LIBRARY_SUBCLASSES,
    on=lambda: _RANDOM,
)
def _portable_noise(
    target: Target,
    call: Callable[..., Any],
    layer: NoiseLayer,
    inputs: Any,
    training: Any = None,
) -> Any:
    change = next(_CHANGES[cls.__name__] for cls in target.owner.__mro__ if cls in _RANDOM)
    trains = is_training(training)
    amount = layer.stddev if change is _gaussian_noise else layer.rate
    if trains is False or (isinstance(amount, (int, float)) and amount == 0):
        return call(layer, inputs, False)
    noise = noise_for(layer, trains) if is_tensor(inputs) and dims(inputs) is not None else None
    if noise is None:
        with uncovered.left_to_keras(layer):
            return call(layer, inputs, training)
    changed = change(layer, inputs, noise)
    changed.set_shape(inputs.shape)
    if is_tensor(trains):
        return tf.cond(tf.cast(trains, tf.bool), lambda: changed, lambda: inputs)
    return changed


@patches.wrap(
    "tf.keras.layers.TimeDistributed.call",
    reason="Some releases call the inner layer once, and others once for each time step.",
)
def _portable_time_steps(
    call: Callable[..., Any],
    wrapper: Any,
    inputs: Any,
    training: Any = None,
    mask: Tensor | None = None,
) -> Any:
    # Some releases fold the time steps into the rows; others call the layer for each.
    inner = [layer for _, layer in layer_paths.layers(wrapper.layer)]
    draws = any(isinstance(layer, _RANDOM) for layer in inner)
    if not (draws and replica_context.current() and is_tensor(inputs)):
        return call(wrapper, inputs, training, mask)
    rows, steps, *others = sizes_of(inputs)
    outputs = wrapper.layer(tf.reshape(inputs, [-1, *others]), training=is_training(training))
    return tf.reshape(outputs, [rows, steps, *sizes_of(outputs)[1:]])
