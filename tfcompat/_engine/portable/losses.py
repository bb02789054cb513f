"""Losses by today's formulas: masks, logits and activity regularisers."""

from __future__ import annotations

from typing import Any, Callable, Iterator

from tfcompat._backend import replica_context
from tfcompat._backend.generations import framework
from tfcompat._backend.patching import Hook, override, replace, wrap
from tfcompat._backend.tf import default_graph, dims, has, is_tensor, private, tf

_MEANS = ("auto", "sum_over_batch_size")


def hooks() -> Iterator[Hook]:
    """Hooks on loss objects, and on what this release gets wrong besides."""
    yield wrap(framework.loss_class(), "__call__", _over_unmasked)
    if not has.finds_logits:
        for kind in ("binary", "categorical", "sparse_categorical"):
            yield wrap(private("keras.backend"), f"{kind}_crossentropy", _from_logits)
    if not has.activity_by_rows:
        yield wrap(tf.keras.layers.Layer, "__call__", _activity_by_rows)


def _over_unmasked(
    call: Callable[..., Any], loss: Any, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    """A mean is over the whole batch's unmasked steps. Older releases count the masked ones too."""
    mask, replica = getattr(y_pred, "_keras_mask", None), replica_context.current()
    if replica is None or not is_tensor(mask) or loss.reduction not in (*_MEANS, "sum", "none"):
        return call(loss, y_true, y_pred, sample_weight)
    weight = tf.cast(mask, tf.float32)
    if loss.reduction in _MEANS:
        unmasked = tf.reduce_sum(weight)
        if replica.count > 1 and default_graph() is replica.graph:
            share = 1 / replica.count if replica.share is None else replica.share
            unmasked = replica_context.all_sum([unmasked])[0] * share
        factor = tf.compat.v1.div_no_nan(tf.cast(tf.size(weight), tf.float32), unmasked)
        weight = tf.stop_gradient(weight * factor)
    if sample_weight is not None:
        given = tf.cast(sample_weight, tf.float32)
        missing = len(weight.shape) - len(given.shape)
        weight = weight[(...,) + (None,) * -missing] * given[(...,) + (None,) * missing]
    with replace(y_pred, "_keras_mask", None):
        return call(loss, y_true, y_pred, weight)


def _from_logits(
    crossentropy: Callable[..., Any], target: Any, output: Any, from_logits: bool = False, **kw: Any
) -> Any:
    """Probabilities get clipped, and then a confident mistake has no gradient."""
    binary = crossentropy.__name__.startswith("binary")
    logits = None if from_logits or kw.get("axis", -1) != -1 else _logits(output, binary)
    if logits is None:
        return crossentropy(target, output, from_logits, **kw)
    return crossentropy(target, logits, True, **kw)


def _logits(output: Any, binary: bool) -> Any:
    if not is_tensor(output) or hasattr(output, "numpy"):
        return None
    op = output.op
    while op.type == "Identity":
        op = op.inputs[0].op
    if op.type == ("Sigmoid" if binary else "Softmax"):
        return op.inputs[0]
    if op.type == "RealDiv" and not binary:  # A softmax over more than two axes.
        top, bottom = op.inputs
        is_sum = bottom.op.type == "Sum" and bottom.op.inputs[0] is top
        if is_sum and top.op.type == "Exp" and (dims(bottom) or [0])[-1] == 1:
            return top.op.inputs[0]
    return None


def _activity_by_rows(call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    penalty = layer.activity_regularizer
    if penalty is None:
        return call(layer, *args, **kwargs)

    def by_rows(output: Any) -> Any:
        total = penalty(output)
        return total / tf.cast(tf.shape(output)[0], total.dtype) if dims(output) else total

    with override(layer, activity_regularizer=by_rows):
        return call(layer, *args, **kwargs)
