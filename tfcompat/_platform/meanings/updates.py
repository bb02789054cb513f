"""What Keras 3's optimizers do otherwise: a table's repeated rows, and the weights' average."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform.meanings.rules import give, patches
from tfcompat._platform.patching import Classes
from tfcompat._platform.protocols import Optimizer
from tfcompat._platform.tf import tf


def summed_by_row(gradient: Any) -> Any:
    """Add up the gradients of each row. A dense gradient comes back as it is."""
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    rows, places = tf.unique(gradient.indices)
    sums = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
    return tf.IndexedSlices(sums, rows, gradient.dense_shape)


def _update_step(update: Callable[..., Any], optimizer: Any, gradient: Any, *args: object) -> Any:
    return update(optimizer, summed_by_row(gradient), *args)


def _averages(optimizer: Any) -> list[tuple[Any, Any]]:
    averages = optimizer._model_variables_moving_average if optimizer.use_ema else ()
    return [pair for pair in zip(optimizer._trainable_variables, averages) if pair[1] is not None]


@patches.wrap(
    "tf.keras.optimizers.Optimizer.build",
    reason="With `use_ema`, the average would start at the weights after the first step.",
    when="keras3",
    classes=Classes.DEFINING_BASE,
)
def _start_averages(build: Callable[..., None], optimizer: Any, *args: Any, **kwargs: Any) -> None:
    is_new = not optimizer.built
    build(optimizer, *args, **kwargs)
    with tf.init_scope():
        for variable, average in _averages(optimizer) if is_new else ():
            average.assign(tf.convert_to_tensor(variable))


@patches.wrap(
    "tf.keras.optimizers.Optimizer._update_model_variables_moving_average",
    reason="The same.",
    when="keras3",
    classes=Classes.DEFINING_BASE,
)
def _update_averages(_: object, optimizer: Any, variables: object) -> None:
    kept = optimizer.ema_momentum
    for variable, average in _averages(optimizer):
        average.assign(kept * average + (1 - kept) * variable)


def update_as_in_keras_2(optimizer: Optimizer) -> None:
    """Give these rules to one optimizer of Keras 3."""
    give(optimizer, "update_step", _update_step)
    if optimizer.use_ema:
        give(optimizer, "build", _start_averages)
        give(optimizer, "_update_model_variables_moving_average", _update_averages)
