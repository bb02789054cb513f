"""Augment images as an earlier release did."""

from __future__ import annotations

import importlib
from typing import Any, Callable

import numpy as np

from tfcompat._behave_as.meanings.private import is_training, tf
from tfcompat._common.notices import warn_once
from tfcompat._platform.patching import Patches, Span

patches = Patches(Span.BEHAVE_AS)


@patches.replace(
    "tensorflow.python.keras.preprocessing.image:apply_affine_transform",
    "tf.keras.preprocessing.image.apply_affine_transform",
    undoes="image-generator-axes",
)
def _transform_by_keras_preprocessing(*args: object, **kwargs: object) -> Any:
    return importlib.import_module("keras_preprocessing.image").apply_affine_transform(
        *args, **kwargs
    )


@patches.replace("tf.keras.layers.RandomFlip.call", undoes="flip-and-contrast-seeds")
def _flip_statefully(layer: Any, inputs: Any, training: Any = True) -> Any:
    if is_training(training) and layer.horizontal:
        inputs = tf.image.random_flip_left_right(inputs, layer.seed)
    if is_training(training) and layer.vertical:
        inputs = tf.image.random_flip_up_down(inputs, layer.seed)
    return inputs


@patches.replace("tf.keras.layers.RandomContrast.call", undoes="flip-and-contrast-seeds")
def _draw_contrast_statefully(layer: Any, inputs: Any, training: Any = True) -> Any:
    if not is_training(training):
        return inputs
    return tf.image.random_contrast(inputs, 1 - layer.lower, 1 + layer.upper, layer.seed)


@patches.replace("tf.keras.layers.RandomCrop.call", undoes="random-crop")
def _crop_by_four_offsets(layer: Any, inputs: Any, training: Any = True) -> Any:
    inputs = tf.cast(inputs, layer.compute_dtype)
    shape, size = tf.shape(inputs), [layer.height, layer.width]
    if is_training(training):
        wanted = tf.concat([shape[:-3], size, shape[-1:]], 0)
        seed = layer._random_generator.make_seed_for_stateless_op()
        drawn = tf.random.stateless_uniform(tf.shape(shape), seed, 0, tf.int32.max, tf.int32)
        cropped = tf.slice(inputs, drawn % (shape - wanted + 1), wanted)
    else:  # The picture was scaled until it covered the size, and then cut in the middle.
        height, width = shape[-3], shape[-2]
        covering = [size[1] * height // width, size[0] * width // height]
        resized = tf.image.resize(inputs, tf.maximum(covering, size))
        cropped = tf.image.resize_with_crop_or_pad(resized, *size)
    return tf.ensure_shape(cropped, [*inputs.shape[:-3], *size, inputs.shape[-1]])


@patches.wrap(
    "tf.keras.layers.Random{Contrast,Crop,Rotation,Translation,Zoom}.call",
    undoes="augmentation-by-batch",
)
def _augment_each_image(
    call: Callable[..., Any], layer: Any, inputs: Any, training: Any = True
) -> Any:
    inputs = tf.cast(inputs, layer.compute_dtype)
    if not training or inputs.shape.rank != 4:
        return call(layer, inputs, training)
    return tf.vectorized_map(lambda image: call(layer, image, True), inputs, warn=False)


@patches.replace("tf.keras.layers.RandomFlip.call", undoes="augmentation-by-batch")
def _flip_as_numpy_says(layer: Any, inputs: Any, training: Any = True) -> Any:
    def flipped(image: Any) -> Any:
        for is_wanted, axis in ((layer.horizontal, -2), (layer.vertical, -3)):
            if is_wanted and np.random.choice([True, False]):
                image = tf.reverse(image, [axis])
        return image

    inputs = tf.cast(inputs, layer.compute_dtype)
    if not training:
        return inputs
    if not tf.executing_eagerly():
        warn_once(
            "As on TensorFlow 2.10 and 2.11, RandomFlip draws only once in a compiled step, and "
            'so flips all images or none. To mend that, pass without=["augmentation-by-batch"].'
        )
    return tf.map_fn(flipped, inputs) if inputs.shape.rank == 4 else flipped(inputs)
