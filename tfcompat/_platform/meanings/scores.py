"""Compute Keras 3's losses and metrics with the ranks, dtypes and weights of Keras 2."""

from __future__ import annotations

import importlib
from typing import Any, Callable

from tfcompat._platform.generations import runtime
from tfcompat._platform.internals import is_symbolic, mask_of
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Loss, Metric, Model
from tfcompat._platform.tf import dims, is_tensor, nest, tf

#: What an op raises for a tensor of another dtype than it takes.
WRONG_DTYPE = (TypeError, ValueError, tf.errors.InvalidArgumentError)
#: The reductions of a loss that take a mean.
MEANS = ("auto", "sum_over_batch_size")


patches = Patches(Span.SCORES, when="keras3")


def _is_users(function: object) -> bool:
    return not is_library(getattr(function, "__module__", None))


def _as_written(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keras 2 let AutoGraph convert the user's functions, so an ``if`` could test a tensor."""
    return runtime.autograph(function) if _is_users(function) else function


def as_column(values: Any, y_pred: Any) -> Any:
    """Make a column of targets or weights that have one axis, if the predictions have two."""
    is_vector = is_tensor(values) and is_tensor(y_pred) and len(dims(values) or ()) == 1
    return tf.expand_dims(values, -1) if is_vector and len(dims(y_pred) or ()) == 2 else values


def logged_as_mean(model: Model, total: Any) -> Any:
    """Of added losses for each row, Keras 2 logs the mean, and follows the gradient of the sum."""
    added = [] if model.loss or dims(total) else model.losses  # Each read computes the penalties.
    if not any(map(dims, added)):
        return total
    size = tf.cast(tf.reduce_min([tf.size(each) for each in added]), total.dtype)
    return tf.stop_gradient(total / size) + (total - tf.stop_gradient(total))


def from_kept_logits(loss: Any, y_pred: Any) -> Any:
    """Give the categorical focal loss the softmax of any kept logits, as Keras 2 does."""
    is_focal = loss.fn is tf.keras.losses.categorical_focal_crossentropy
    logits = getattr(y_pred, "_keras_logits", None)
    if not is_focal or logits is None or loss._fn_kwargs.get("from_logits"):
        return y_pred
    return tf.cast(tf.nn.softmax(logits, loss._fn_kwargs.get("axis", -1)), y_pred.dtype)


def _same_rank(y_true: Any, y_pred: Any) -> tuple[Any, Any]:
    """Take a last axis of size 1 off the one that has an axis more."""
    if not (is_tensor(y_true) and is_tensor(y_pred)):
        return y_true, y_pred
    if None not in (y_true.shape.rank, y_pred.shape.rank):
        if y_pred.shape.rank == y_true.shape.rank + 1 and y_pred.shape[-1] == 1:
            return y_true, tf.squeeze(y_pred, -1)
        if y_true.shape.rank == y_pred.shape.rank + 1 and y_true.shape[-1] in (1, None):
            return tf.squeeze(y_true, -1), y_pred
    return y_true, y_pred


def _along_rows(weight: Any, rank: int) -> Any:
    """Give weights that have one axis more or less than the values their rank."""
    if weight.shape.rank == rank + 1 and rank and weight.shape[-1] in (1, None):
        return tf.squeeze(weight, -1)
    return weight[..., None] if weight.shape.rank == rank - 1 > 0 else weight


@patches.wrap(
    "tf.keras.losses.Loss.__call__",
    reason="A loss of yours gets integer targets as they are, and a row's weight counts for each "
    "of its steps.",
    order=-1,
)
def _old_loss(
    call: Callable[..., Any], loss: Loss, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    if any(map(is_symbolic, nest.flatten([y_true, y_pred, sample_weight]))):
        return call(loss, y_true, y_pred, sample_weight)

    def floats(value: object) -> Any:
        convert = tf.keras.ops.convert_to_tensor
        return tf.keras.tree.map_structure(lambda each: convert(each, loss.dtype), value)

    compute = _as_written(loss.call)
    is_own = _is_users(loss.call) or _is_users(getattr(loss, "fn", tf.keras.losses.Loss))
    keeps_integers = is_own and is_tensor(y_true) and y_true.dtype.is_integer
    try:
        values = compute(y_true if keeps_integers else floats(y_true), floats(y_pred))
    except WRONG_DTYPE:
        if not keeps_integers:
            raise
        values = compute(floats(y_true), floats(y_pred))  # They were cast up to TensorFlow 2.6.
    masks: list[Any] = [each for each in (mask_of(y_pred), mask_of(values)) if each is not None]
    values = floats(values)
    if sample_weight is not None:
        rank = max(len(each.shape) for each in (values, *masks))
        sample_weight = _along_rows(floats(tf.convert_to_tensor(sample_weight)), rank)
    return importlib.import_module("keras.src.losses.loss").reduce_weighted_values(
        values,
        sample_weight=sample_weight,
        mask=masks[0] & masks[1] if masks[1:] else next(iter(masks), None),
        reduction=loss.reduction,
        dtype=loss.dtype,
    )


@patches.wrap(
    "keras.src.losses.losses:LossFunctionWrapper.call",
    reason="Targets and predictions get the lower of their ranks, not the higher.",
)
def _old_loss_function(call: Callable[..., Any], loss: Any, y_true: Any, y_pred: Any) -> Any:
    if not is_tensor(y_pred):
        return call(loss, y_true, y_pred)
    y_pred = from_kept_logits(loss, y_pred)
    return _as_written(loss.fn)(*_same_rank(y_true, y_pred), **loss._fn_kwargs)


@patches.replace(
    "tf.keras.metrics.MeanMetricWrapper.update_state",
    reason="A metric's function gets floats of one rank, and only its own mask counts.",
)
def _old_metric_function(metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
    given = (tf.keras.ops.cast(each, metric.dtype) for each in (y_true, y_pred))
    values = _as_written(metric._fn)(*_same_rank(*given), **metric._fn_kwargs)
    if mask_of(values) is not None:
        mask = tf.cast(mask_of(values), metric.dtype)
        weight = tf.cast(1 if sample_weight is None else sample_weight, metric.dtype)
        sample_weight = mask * _along_rows(weight, mask.shape.rank)
    tf.keras.metrics.Mean.update_state(metric, values, sample_weight=sample_weight)


@patches.wrap(
    "tf.keras.metrics.Mean.update_state",
    reason="Each value counts once, and not each row.",
    order=1,
)
def _mean_of_all_values(
    update: Callable[..., None], mean: Metric, values: Any, sample_weight: Any = None
) -> None:
    values = tf.keras.ops.cast(values, mean.dtype)
    if sample_weight is None:
        return update(mean, tf.reshape(values, [-1]) if values.shape.rank != 0 else values)
    weight = _along_rows(tf.cast(sample_weight, mean.dtype), values.shape.rank)
    if 0 < weight.shape.rank < values.shape.rank:
        values = tf.reduce_mean(values, list(range(weight.shape.rank, values.shape.rank)))
    if values.shape.rank or weight.shape.rank:
        both = values + tf.zeros_like(weight), weight + tf.zeros_like(values)
        values, weight = (tf.reshape(each, [-1]) for each in both)
    return update(mean, values, sample_weight=weight)
