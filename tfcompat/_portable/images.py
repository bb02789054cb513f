"""Keras's own random image layers, with portable draws and one arithmetic."""

from __future__ import annotations

import functools
import inspect
import math
from numbers import Real
from typing import Any, Callable, Mapping

from tfcompat._common.state import temporarily
from tfcompat._platform.patching import Patches, Span, Target
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import dims, is_tensor, tf
from tfcompat._portable import resampling, uncovered
from tfcompat._portable.draws import Noise, is_training, noise_for

#: A layer's config.
Settings = Mapping[str, Any]
_GIVEN_SEED = "tfcompat_seed"


def _between(factor: Any, images: Tensor | None, noise: Noise, part: int) -> Any:
    """A draw for each image, or without images one for the batch. ``f`` means ``(-f, f)``."""
    lowest, highest = (-factor, factor) if isinstance(factor, Real) else factor
    rows = 1 if images is None else tf.shape(images)[0]
    return lowest + (highest - lowest) * noise.uniform([rows], part)


def _sampler(settings: Settings) -> resampling.Sampler:
    fill = settings.get("fill_value", 0.0)
    return resampling.Sampler(settings["interpolation"], settings["fill_mode"], fill)


def _flip(settings: Settings, images: Tensor, noise: Noise) -> Any:
    for part, direction in enumerate(("vertical", "horizontal")):
        if direction in settings["mode"]:
            is_flipped = _between((0, 1), images, noise, part) < 0.5
            images = tf.compat.v1.where(is_flipped, tf.reverse(images, [1 + part]), images)
    return images


def _rotation(settings: Settings, images: Tensor, noise: Noise) -> Any:
    angles = 2 * math.pi * _between(settings["factor"], images, noise, 0)
    return _sampler(settings).at(images, *resampling.turned(images, angles))


def _zoom(settings: Settings, images: Tensor, noise: Noise) -> Any:
    tall = wide = 1 + _between(settings["height_factor"], images, noise, 0)[:, None, None]
    if settings["width_factor"] is not None:
        wide = 1 + _between(settings["width_factor"], images, noise, 1)[:, None, None]
    middle_y, middle_x, y, x = resampling.about_middle(images)
    return _sampler(settings).at(images, middle_y + tall * y, middle_x + wide * x)


def _translation(settings: Settings, images: Tensor, noise: Noise) -> Any:
    down, right = (
        _between(settings[f"{side}_factor"], images, noise, part)[:, None, None]
        * tf.cast(tf.shape(images)[1 + part], tf.float32)
        for part, side in enumerate(("height", "width"))
    )
    middle_y, middle_x, y, x = resampling.about_middle(images)
    return _sampler(settings).at(images, middle_y + y - down, middle_x + x - right)


def _contrast(settings: Settings, images: Tensor, noise: Noise) -> Any:
    factor = settings["factor"]
    less, more = (factor, factor) if isinstance(factor, Real) else factor
    gain = tf.cast(1 + _between((-less, more), images, noise, 0), images.dtype)
    mean = tf.reduce_mean(images, [1, 2], keepdims=True)
    changed = mean + (images - mean) * gain[:, None, None, None]
    return tf.clip_by_value(changed, *settings.get("value_range", (0, 255)))


def _brightness(settings: Settings, images: Tensor, noise: Noise) -> Any:
    lowest, highest = settings["value_range"]
    shift = tf.cast(
        _between(settings["factor"], images, noise, 0) * (highest - lowest), images.dtype
    )
    return tf.clip_by_value(images + shift[:, None, None, None], lowest, highest)


def _crop(settings: Settings, images: Tensor, noise: Noise | None) -> Any:
    # Out of training, or if the images are too small, their middle is resized.
    wanted, size = [settings["height"], settings["width"]], tf.shape(images)[1:3]

    def cut(start: Any, extent: Any) -> Any:
        return images[:, start[0] : start[0] + extent[0], start[1] : start[1] + extent[1]]

    def middle() -> Any:
        extent = tf.clip_by_value(size[::-1] * wanted // wanted[::-1], 1, size)
        return tf.cast(tf.image.resize(cut((size - extent) // 2, extent), wanted), images.dtype)

    if noise is None:
        return middle()
    places = tf.cast(size - wanted + 1, tf.float32)
    start = tf.cast(noise.uniform([1, 2])[0] * places, tf.int32)
    result = tf.cond(tf.reduce_all(size >= wanted), lambda: cut(start, wanted), middle)
    result.set_shape([images.shape[0], *wanted, images.shape[3]])
    return result


def _stretch(axis: int, settings: Settings, images: Tensor, noise: Noise) -> Any:
    size = tf.unstack(tf.shape(images)[1:3])
    factor = 1 + _between(settings["factor"], None, noise, 0)[0]
    size[axis - 1] = tf.cast(factor * tf.cast(size[axis - 1], tf.float32), tf.int32)
    result = tf.cast(tf.image.resize(images, size, settings["interpolation"]), images.dtype)
    result.set_shape([None if at == axis else each for at, each in enumerate(dims(images) or ())])
    return result


_CHANGES: dict[str, Callable[[Settings, Tensor, Any], Any]] = {
    "RandomFlip": _flip,
    "RandomRotation": _rotation,
    "RandomZoom": _zoom,
    "RandomTranslation": _translation,
    "RandomContrast": _contrast,
    "RandomBrightness": _brightness,
    "RandomCrop": _crop,
    "RandomHeight": functools.partial(_stretch, 1),
    "RandomWidth": functools.partial(_stretch, 2),
}
_RESIZING = ("RandomCrop", "RandomHeight", "RandomWidth")


def _classes() -> list[type]:
    """List those of the layers that this release has."""
    early = getattr(getattr(tf.keras.layers, "experimental", None), "preprocessing", None)
    found = (
        getattr(tf.keras.layers, name, None) or getattr(early, name, None) for name in _CHANGES
    )
    return list(filter(None, found))


patches = Patches(Span.PORTABLE, on=_classes, only=_classes)


@patches.wrap(
    "<each random image layer>.__init__",
    reason="Some releases draw a seed where none is given, or take one contrast for the upper "
    "bound.",
)
def _note_image_settings(
    target: Target, init: Callable[..., None], *args: object, **kwargs: object
) -> None:
    call = inspect.signature(init).bind(*args, **kwargs)
    given = call.arguments
    if target.owner.__name__ == "RandomContrast" and isinstance(given.get("factor"), Real):
        given["factor"] = (given["factor"],) * 2
    init(*call.args, **call.kwargs)
    vars(args[0])[_GIVEN_SEED] = given.get("seed")


@patches.wrap(
    "<each random image layer>.call",
    reason="Releases draw other numbers, and some draw once for the whole batch.",
)
def _portable_images(
    target: Target, call: Callable[..., Any], layer: Any, inputs: Any, training: Any = True
) -> Any:
    name, trains = target.owner.__name__, is_training(training)
    if trains is False and name != "RandomCrop":
        return call(layer, inputs, training)
    usable = len(getattr(inputs, "shape", None) or ()) in (3, 4) and not is_tensor(trains)
    noise = None
    if usable and trains:
        with temporarily(layer, seed=vars(layer).get(_GIVEN_SEED, getattr(layer, "seed", None))):
            noise = noise_for(layer, trains)
    if not usable or (trains and noise is None):
        with uncovered.left_to_keras(layer):
            return call(layer, inputs, training)

    settings = layer.get_config()
    images = tf.cast(inputs, getattr(layer, "compute_dtype", None) or layer.dtype or tf.float32)
    is_one, is_first = len(images.shape) == 3, settings.get("data_format") == "channels_first"
    images = images[None] if is_one else images
    images = tf.transpose(images, [0, 2, 3, 1]) if is_first else images
    changed = _CHANGES[name](settings, images, noise)
    if name not in _RESIZING:
        changed.set_shape(images.shape)
    changed = tf.transpose(changed, [0, 3, 1, 2]) if is_first else changed
    return changed[0] if is_one else changed
