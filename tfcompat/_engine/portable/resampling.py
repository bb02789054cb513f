"""Read images at any coordinates, with gathers: XLA has no kernel for the op that Keras uses."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfcompat._backend.protocols import Tensor
from tfcompat._backend.tf import tf


class Sampler(NamedTuple):
    """Images have the shape (rows, height, width, channels), and coordinates lack the last axis."""

    interpolation: str
    fill_mode: str
    fill_value: float

    def at(self, values: Tensor, y: Tensor, x: Tensor) -> Any:
        """For each pixel, the value at its coordinates."""
        if self.interpolation == "nearest":
            return self._pixels(values, tf.floor(y + 0.5), tf.floor(x + 0.5))
        top, left = tf.floor(y), tf.floor(x)
        corners = [
            self._pixels(values, row, column)
            * tf.cast((1 - tf.abs(y - row)) * (1 - tf.abs(x - column)), values.dtype)[..., None]
            for row in (top, top + 1)
            for column in (left, left + 1)
        ]
        return tf.add_n(corners)

    def _pixels(self, values: Tensor, y: Tensor, x: Tensor) -> Any:
        """The pixels at whole coordinates, which may lie beyond the edge."""
        rows, height, width, channels = (tf.shape(values)[axis] for axis in range(4))
        y, x = tf.cast(y, tf.int32), tf.cast(x, tf.int32)
        inner_y, inner_x = self._within(y, height), self._within(x, width)
        flat = (tf.range(rows)[:, None, None] * height + inner_y) * width + inner_x
        pixels = tf.gather(tf.reshape(values, [-1, channels]), tf.reshape(flat, [-1]))
        if self.fill_mode == "constant":
            inside = tf.reshape(tf.equal(y, inner_y) & tf.equal(x, inner_x), [-1])
            beyond = tf.fill(tf.shape(pixels), tf.cast(self.fill_value, pixels.dtype))
            pixels = tf.compat.v1.where(inside, pixels, beyond)
        return tf.reshape(pixels, tf.shape(values))

    def _within(self, index: Any, size: Tensor) -> Any:
        if self.fill_mode == "wrap":
            return index % size
        if self.fill_mode == "reflect":
            return tf.minimum(index % (2 * size), 2 * size - 1 - index % (2 * size))
        return tf.maximum(0, tf.minimum(index, size - 1))


def about_middle(values: Tensor) -> tuple[Any, Any, Any, Any]:
    """The coordinates of the middle, and each pixel's as seen from there: y first, then x."""
    height, width = tf.shape(values)[1], tf.shape(values)[2]
    middle_y, middle_x = (tf.cast(size - 1, tf.float32) / 2 for size in (height, width))
    y = tf.cast(tf.range(height), tf.float32)[:, None] - middle_y
    return middle_y, middle_x, y, tf.cast(tf.range(width), tf.float32) - middle_x


def turned(values: Tensor, angles: Tensor) -> tuple[Any, Any]:
    """For each example and pixel, the coordinates from which a turn anticlockwise takes it."""
    middle_y, middle_x, y, x = about_middle(values)
    sin, cos = tf.sin(angles)[:, None, None], tf.cos(angles)[:, None, None]
    return middle_y + sin * x + cos * y, middle_x + cos * x - sin * y
