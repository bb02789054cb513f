"""``RandomRotation``, from gathers: XLA has no kernel for the op that Keras uses."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

from tfcompat._backend.protocols import Tensor
from tfcompat._backend.tf import tf
from tfcompat._errors import InputError
from tfcompat.layers._augmentation import Augmentation, Draw
from tfcompat.layers._base import choice, registered


@registered
class RandomRotation(Augmentation):
    """Turns each image about its centre by a random angle, in training.

    Call it on images, on ``(images, masks)``, or on a dict with ``"images"`` and
    ``"segmentation_masks"``. Masks are sampled at the nearest pixel, and keep their dtype.

    Args:
        factor: The range of angles, in whole turns anticlockwise: a pair, or ``f`` for
            ``(-f, f)``.
        fill_mode: What lies beyond the edge: ``"reflect"``, ``"constant"``, ``"wrap"`` or
            ``"nearest"``.
        interpolation: ``"bilinear"`` or ``"nearest"``, for images.
        seed: Layers with the same seed draw alike. By default it follows ``set_deterministic``.
        fill_value: The constant beyond an image's edge.
        data_format: ``"channels_last"`` or ``"channels_first"``.
        mask_fill_value: The constant beyond a mask's edge.
    """

    def __init__(
        self,
        factor: Any,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        data_format: str | None = None,
        *,
        mask_fill_value: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self._lowest, self._highest = _bounds(factor)
        self.factor = float(factor) if isinstance(factor, Real) else (self._lowest, self._highest)
        self.fill_mode = choice("fill_mode", fill_mode, ("reflect", "constant", "wrap", "nearest"))
        self.interpolation = choice("interpolation", interpolation, ("bilinear", "nearest"))
        self.fill_value, self.mask_fill_value = float(fill_value), float(mask_fill_value)

    def change(self, values: Tensor, draw: Draw, is_mask: bool) -> Any:
        turns = self._lowest + draw(0) * (self._highest - self._lowest)
        y, x = _sources(2 * math.pi * turns, tf.shape(values)[1], tf.shape(values)[2])
        fill = self.mask_fill_value if is_mask else self.fill_value
        if is_mask or self.interpolation == "nearest":
            return self._pixels(values, tf.floor(y + 0.5), tf.floor(x + 0.5), fill)
        top, left = tf.floor(y), tf.floor(x)
        corners = [
            self._pixels(values, row, column, fill)
            * tf.cast((1 - tf.abs(y - row)) * (1 - tf.abs(x - column)), values.dtype)[..., None]
            for row in (top, top + 1)
            for column in (left, left + 1)
        ]
        return tf.add_n(corners)

    def _pixels(self, values: Tensor, y: Tensor, x: Tensor, fill: float) -> Any:
        """The pixels at whole coordinates, which may lie beyond the edge."""
        rows, height, width, channels = (tf.shape(values)[axis] for axis in range(4))
        y, x = tf.cast(y, tf.int32), tf.cast(x, tf.int32)
        inner_y, inner_x = self._within(y, height), self._within(x, width)
        flat = (tf.range(rows)[:, None, None] * height + inner_y) * width + inner_x
        pixels = tf.gather(tf.reshape(values, [-1, channels]), tf.reshape(flat, [-1]))
        if self.fill_mode == "constant":
            inside = tf.reshape(tf.equal(y, inner_y) & tf.equal(x, inner_x), [-1])
            beyond = tf.fill(tf.shape(pixels), tf.cast(fill, pixels.dtype))
            pixels = tf.compat.v1.where(inside, pixels, beyond)
        return tf.reshape(pixels, tf.shape(values))

    def _within(self, index: Any, size: Tensor) -> Any:
        if self.fill_mode == "wrap":
            return index % size
        if self.fill_mode == "reflect":
            return tf.minimum(index % (2 * size), 2 * size - 1 - index % (2 * size))
        return tf.maximum(0, tf.minimum(index, size - 1))

    def get_config(self) -> dict[str, Any]:
        names = ("fill_mode", "interpolation", "fill_value", "mask_fill_value")
        factor = self.factor if isinstance(self.factor, float) else [self._lowest, self._highest]
        return {**super().get_config(), "factor": factor, **{n: getattr(self, n) for n in names}}


def _bounds(factor: Any) -> tuple[float, float]:
    pair = (-abs(float(factor)), abs(float(factor))) if isinstance(factor, Real) else factor
    try:
        lowest, highest = map(float, pair)
    except (TypeError, ValueError):
        lowest = highest = math.nan
    if not -math.inf < lowest <= highest < math.inf:
        raise InputError(
            f"factor must be a number of turns, or a pair of them in rising order, not {factor!r}."
        )
    return lowest, highest


def _sources(angles: Tensor, height: Tensor, width: Tensor) -> tuple[Any, Any]:
    """For each example and pixel, the coordinates that it is taken from."""
    middle_y, middle_x = (tf.cast(size - 1, tf.float32) / 2 for size in (height, width))
    y = tf.cast(tf.range(height), tf.float32)[:, None] - middle_y
    x = tf.cast(tf.range(width), tf.float32) - middle_x
    sin, cos = tf.sin(angles)[:, None, None], tf.cos(angles)[:, None, None]
    return middle_y + sin * x + cos * y, middle_x + cos * x - sin * y
