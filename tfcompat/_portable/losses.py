"""Compute losses by today's formulas."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform import internals, replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.meanings.scores import MEANS, as_column, from_kept_logits, logged_as_mean
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Loss, Model, Tensor
from tfcompat._platform.tf import default_graph, dims, is_tensor, masked_weight, tf

patches = Patches(Span.PORTABLE_TRACE)


@patches.wrap(
    "<Loss>.__call__",
    reason="Older releases count masked time steps in a loss's mean.",
    on=lambda: [framework.loss_class()],
)
def _mean_over_unmasked(
    call: Callable[..., Any],
    loss: Loss,
    y_true: object,
    y_pred: Tensor,
    sample_weight: object = None,
) -> Any:
    # A mean is over the whole batch's unmasked steps. Older releases count the masked ones too.
    mask, replica = internals.mask_of(y_pred), replica_context.current()
    if replica is None or not is_tensor(mask) or loss.reduction not in (*MEANS, "sum", "none"):
        return call(loss, y_true, y_pred, sample_weight)
    weight = tf.cast(mask, tf.float32)
    if loss.reduction in MEANS:
        unmasked = tf.reduce_sum(weight)
        if replica.count > 1 and not replica.follower and default_graph() is replica.graph:
            share = 1 / replica.count if replica.share is None else replica.share
            unmasked = runtime.all_sum([unmasked])[0] * share
        factor = tf.compat.v1.div_no_nan(tf.cast(tf.size(weight), tf.float32), unmasked)
        weight = tf.stop_gradient(weight * factor)
    with internals.without_mask(y_pred):
        return call(loss, y_true, y_pred, masked_weight(weight, sample_weight))


@patches.wrap(
    "keras.src.trainers.compile_utils:MetricsList.update_state",
    reason="A metric's function would pair a row of targets with a column of outputs.",
    when="keras3",
)
def _targets_like_output(
    update: Callable[..., None], metrics: object, y: Any, y_pred: Any, sample_weight: Any = None
) -> None:
    is_column = is_tensor(y_pred) and (dims(y_pred) or [])[1:] == [1]
    update(metrics, as_column(y, y_pred) if is_column else y, y_pred, sample_weight)


@patches.wrap(
    "keras.src.losses.losses:LossFunctionWrapper.call",
    reason="Behind a sigmoid, the categorical focal loss would divide the outputs by their sum.",
    when="keras3",
)
def _focal_loss_from_logits(call: Callable[..., Any], loss: Loss, y_true: Any, y_pred: Any) -> Any:
    return call(loss, y_true, from_kept_logits(loss, y_pred))


@patches.wrap(
    "tf.keras.Model.compute_loss",
    reason="Of an added loss with a value for each row, the sum would be logged.",
    when="keras3",
    classes=Classes.DEFINING_BASE,
)
def _mean_of_added(compute: Callable[..., Any], model: Model, *args: Any, **kwargs: Any) -> Any:
    return logged_as_mean(model, compute(model, *args, **kwargs))


@patches.wrap(
    "tensorflow.python.keras.backend:{binary_crossentropy,categorical_crossentropy}",
    "tensorflow.python.keras.backend:sparse_categorical_crossentropy",
    reason="Probabilities would be clipped, so that a confident mistake has no gradient.",
    when="not finds_logits",
)
def _cross_entropy_from_logits(
    crossentropy: Callable[..., Any],
    target: Tensor,
    output: Tensor,
    from_logits: bool = False,
    **kw: object,
) -> Any:
    binary = crossentropy.__name__.startswith("binary")
    logits = None if from_logits or kw.get("axis", -1) != -1 else _logits(output, binary)
    if logits is None:
        return crossentropy(target, output, from_logits, **kw)
    return crossentropy(target, logits, True, **kw)


def _logits(output: Tensor, binary: bool) -> Any:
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
