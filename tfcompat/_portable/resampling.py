"""Read images at any coordinates, with gathers: XLA has no kernel for the op that Keras uses."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfcompat._platform import kernels, replica_context
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import tf


class Sampler(NamedTuple):
    """Images have the shape (rows, height, width, channels), and coordinates lack the last axis."""

    interpolation: str
    fill_mode: str
    fill_value: float

    def at(self, values: Tensor, y: Tensor, x: Tensor) -> Any:
        """For each pixel, the value at its coordinates."""
        replica = replica_context.current()
        if replica is None or replica.follower is None:
            return self._interpolated(values, y, x)
        return replica.follower.row_by_row(self._interpolated, values, y, x)

    def _interpolated(self, values: Tensor, y: Tensor, x: Tensor) -> Any:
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
        whole = kernels.device_integers()
        rows, height, width, channels = tf.unstack(tf.cast(tf.shape(values), whole), 4)
        inner_y, inner_x = self._within(y, height), self._within(x, width)
        flat = tf.range(rows)[:, None, None] * height + tf.cast(inner_y, whole)
        flat = flat * width + tf.cast(inner_x, whole)
        pixels = tf.gather(
            tf.reshape(values, [-1, tf.cast(channels, tf.int32)]), tf.reshape(flat, [-1])
        )
        if self.fill_mode == "constant":
            inside = tf.reshape(tf.equal(y, inner_y) & tf.equal(x, inner_x), [-1])
            beyond = tf.fill(tf.shape(pixels), tf.cast(self.fill_value, pixels.dtype))
            pixels = tf.compat.v1.where(inside, pixels, beyond)
        return tf.reshape(pixels, tf.shape(values))

    def _within(self, index: Any, size: Tensor) -> Any:
        size = tf.cast(size, index.dtype)
        if self.fill_mode == "wrap":
            return _remainder(index, size)
        if self.fill_mode == "reflect":
            twice = _remainder(index, 2 * size)
            return tf.minimum(twice, 2 * size - 1 - twice)
        return tf.maximum(0.0, tf.minimum(index, size - 1))


def _remainder(number: Any, size: Any) -> Any:
    """Of whole numbers in floats, since old releases have no ``%`` on a GPU."""
    return number - size * tf.floor((number + 0.5) / size)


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
