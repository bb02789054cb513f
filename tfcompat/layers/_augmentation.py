"""What the augmentation layers share: their inputs and their draws."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

import numpy as np

from tfcompat._common.checks import is_integer
from tfcompat._errors import InputError
from tfcompat._platform import internals, seeds
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import dims, is_tensor, tf
from tfcompat._portable import hashing
from tfcompat._portable.counting import CountsCalls
from tfcompat.layers._base import layout

#: Gives a float between 0 and 1 for each example. Each number has draws of its own.
Draw = Callable[[int], Any]


class _Counter:
    """The number of calls so far. It is no weight, so weight files fit with and without it."""

    def __init__(self) -> None:
        with tf.init_scope():
            self.variable = tf.compat.v1.Variable(
                0,
                dtype=tf.int64,  # An int32 variable could not live on a GPU.
                name="draws",
                trainable=False,
                use_resource=True,
                synchronization=tf.VariableSynchronization.ON_READ,  # Replicas count alike.
                aggregation=tf.compat.v1.VariableAggregation.ONLY_FIRST_REPLICA,
            )

    def take(self) -> Any:
        count = tf.convert_to_tensor(self.variable)
        with tf.control_dependencies([self.variable.assign(count + 1)]):
            return tf.identity(count)


class Augmentation(tf.keras.layers.Layer, CountsCalls):
    """Applies one random change to each image, and the same one to its mask."""

    def __init__(self, seed: int | None, data_format: str | None, **kwargs: Any) -> None:
        if not (seed is None or is_integer(seed)):
            raise InputError(f"seed must be an integer or None, not {seed!r}.")
        super().__init__(**kwargs)
        self.seed, self.data_format = None if seed is None else int(seed), layout(data_format)
        self._key = seeds.for_layer() if self.seed is None else self.seed
        # Half precision would round a mask's classes.
        internals.keep_input_dtypes(self)
        self._counter = _Counter()
        runtime.track_variable(self, self._counter.variable, "draws")

    def position(self) -> list[int]:
        return [self._key, int(framework.values([self._counter.variable])[0])]

    def go_to(self, key: int, calls: int) -> None:
        if key != self._key and self.seed is None:
            self._key = key
            seeds.outdate_programs()
        framework.assign([(self._counter.variable, np.int64(calls))])

    def change(self, values: Tensor, draw: Draw, is_mask: bool) -> Any:
        """Change a batch of the shape (rows, height, width, channels)."""
        raise NotImplementedError

    @unconverted
    def call(self, inputs: Any, training: Any = None) -> Any:
        image, mask = _image_and_mask(inputs)
        image = tf.cast(image, internals.compute_dtype(self))
        if mask is not None:
            self._require_same_size(image, mask)
        training = framework.augments_by_default() if training is None else training
        if not (is_tensor(training) or training):
            return _like(inputs, image, mask if mask is None else tf.identity(mask))

        batched = len(dims(image) or ()) == 4
        rows = hashing.global_rows(tf.shape(image)[0] if batched else 1)
        count = self._counter.take()

        def changed(values: Tensor, is_mask: bool) -> Any:
            def change(batch: Tensor) -> Any:
                return self.change(
                    batch, lambda n: hashing.uniform(self._key, n, count, rows), is_mask
                )

            result = self._in_layout(change, values, batched)
            if is_tensor(training):
                return tf.cond(tf.cast(training, tf.bool), lambda: result, lambda: values)
            return result

        return _like(inputs, changed(image, False), mask if mask is None else changed(mask, True))

    def _require_same_size(self, image: Tensor, mask: Any) -> None:
        plane, theirs = dims(image) or [], dims(mask) or []
        for shape in (plane, theirs) if len(plane) == len(theirs) else (plane,):
            del shape[-1 if self.data_format == "channels_last" else -3]
        if not tf.TensorShape(plane).is_compatible_with(theirs):
            raise InputError(
                f"Masks of the shape {mask.shape} do not fit images of the shape {image.shape}. "
                "Give each image a mask of its own height and width."
            )

    def _in_layout(self, change: Callable[[Any], Any], values: Tensor, batched: bool) -> Any:
        batch = values if batched else values[None]
        if len(batch.shape) == 3:  # A mask without channels.
            batch = change(batch[..., None])[..., 0]
        elif self.data_format == "channels_first":
            batch = tf.transpose(change(tf.transpose(batch, [0, 2, 3, 1])), [0, 3, 1, 2])
        else:
            batch = change(batch)
        result = batch if batched else batch[0]
        result.set_shape(values.shape)
        return result

    def build(self, input_shape: Any) -> None:
        self.built = True

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "seed": self.seed, "data_format": self.data_format}


def _image_and_mask(inputs: Any) -> tuple[Any, Any]:
    if isinstance(inputs, Mapping):
        if "images" not in inputs or "bounding_boxes" in inputs:
            raise InputError(
                f'The dict has the keys {sorted(inputs)}. Give "images", and perhaps '
                '"segmentation_masks"; bounding boxes cannot be moved along.'
            )
        pair = [inputs["images"], inputs.get("segmentation_masks")]
    else:
        pair = list(inputs) if isinstance(inputs, (tuple, list)) else [inputs, None]
    if len(pair) != 2:
        raise InputError(f"Give images, or the pair (images, masks), not {len(pair)} values.")
    image = tf.convert_to_tensor(pair[0])
    mask = None if pair[1] is None else tf.convert_to_tensor(pair[1])
    if len(dims(image) or ()) not in (3, 4):
        raise InputError(
            f"Images need 4 axes, or 3 for a single one, but have the shape {image.shape}. If that "
            "is unknown, call set_shape; if it has no channels, add an axis."
        )
    return image, mask


def _like(inputs: Any, image: Tensor, mask: Any) -> Any:
    if isinstance(inputs, Mapping):
        return {**inputs, "images": image, **({} if mask is None else {"segmentation_masks": mask})}
    if isinstance(inputs, (tuple, list)):
        return (image, mask) if isinstance(inputs, tuple) else [image, mask]
    return image
