"""``UpSampling2D``, from stacks and reshapes: on a GPU, resizing has no deterministic gradient."""

from __future__ import annotations

from typing import Any

from tfcompat._common.checks import is_integer
from tfcompat._errors import InputError
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.tf import dims, sizes_of, tf
from tfcompat.layers._base import choice, layout, registered


@registered
class UpSampling2D(tf.keras.layers.Layer):
    """Repeats each row and column of an image, as Keras's layer does by default.

    Its ops are deterministic on a GPU. Up to TensorFlow 2.2 the two layers are saved under one
    name, and once ``tfcompat.layers`` is imported both load as this one.

    Args:
        size: How often to repeat rows and columns: one integer, or a pair.
        data_format: ``"channels_last"`` or ``"channels_first"``.
        interpolation: Only ``"nearest"``.
    """

    def __init__(
        self,
        size: Any = (2, 2),
        data_format: str | None = None,
        interpolation: str = "nearest",
        **kwargs: Any,
    ) -> None:
        pair = tuple(size) if isinstance(size, (tuple, list)) else (size, size)
        if len(pair) != 2 or not all(is_integer(each) and each > 0 for each in pair):
            raise InputError(f"size must be a positive integer or a pair of them, not {size!r}.")
        super().__init__(**kwargs)
        self.size, self.data_format = tuple(map(int, pair)), layout(data_format)
        self.interpolation = choice("interpolation", interpolation, ("nearest",))

    def _repeats(self, shape: Any) -> dict[int, int]:
        if shape is None or len(shape) != 4:
            raise InputError(f"UpSampling2D takes images with 4 axes, not of the shape {shape}.")
        return dict(enumerate(self.size, 1 if self.data_format == "channels_last" else 2))

    @unconverted
    def call(self, inputs: Any) -> Any:
        images = tf.convert_to_tensor(inputs)
        for axis, times in self._repeats(dims(images)).items():
            sizes = sizes_of(images)
            sizes[axis] *= times
            images = tf.reshape(tf.stack([images] * times, axis + 1), sizes)
        return images

    def compute_output_shape(self, input_shape: Any) -> Any:
        shape = tf.TensorShape(input_shape).as_list()
        for axis, times in self._repeats(shape).items():
            shape[axis] = shape[axis] and shape[axis] * times
        return tuple(shape) if isinstance(input_shape, tuple) else tf.TensorShape(shape)

    def get_config(self) -> dict[str, Any]:
        own = {"data_format": self.data_format, "interpolation": self.interpolation}
        return {**super().get_config(), "size": tuple(self.size), **own}
