"""Compute losses and metrics as an earlier release did."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._behave_as.meanings.private import tf, v1
from tfcompat._common.notices import warn_once
from tfcompat._common.state import temporarily
from tfcompat._platform.patching import Patches, Span

patches = Patches(Span.BEHAVE_AS)


@patches.wrap("tf.keras.losses.Loss.__call__", undoes="masked-loss-mean")
def _average_over_masked_steps_too(
    call: Callable[..., Any],
    loss: object,
    y_true: object,
    y_pred: Any,
    *args: object,
    **kwargs: object,
) -> Any:
    """``compile`` has already made sample weights of the mask."""
    if getattr(y_pred, "_keras_mask", None) is None:
        return call(loss, y_true, y_pred, *args, **kwargs)
    with temporarily(y_pred, _keras_mask=None):
        return call(loss, y_true, y_pred, *args, **kwargs)


@patches.wrap(
    "tensorflow.python.keras.utils.losses_utils:apply_valid_mask", undoes="masked-loss-mean"
)
def _do_so_in_sessions_too(
    apply: Callable[..., Any], losses: object, weights: object, mask: object, reduction: str
) -> Any:
    in_session = not v1.executing_eagerly_outside_functions()
    return apply(losses, weights, mask, "sum" if in_session else reduction)


@patches.wrap(
    "tensorflow.python.keras.backend:{binary,categorical,sparse_categorical}_crossentropy",
    "tf.keras.backend.{binary,categorical,sparse_categorical}_crossentropy",
    undoes="remembered-logits",
)
def _forget_logits(
    crossentropy: Callable[..., Any],
    target: object,
    output: Any,
    from_logits: bool = False,
    *args: object,
    **kwargs: object,
) -> Any:
    """Only a graph showed where probabilities came from, and ``from_logits`` was believed."""
    if tf.is_tensor(output) and not isinstance(output, tf.Variable):
        if from_logits and hasattr(output, "_keras_logits"):
            warn_once(
                "A loss with from_logits=True gets probabilities. As before TensorFlow 2.4, it "
                "takes them for logits. Remove the last activation, or from_logits."
            )
        if from_logits or tf.executing_eagerly():
            output = tf.identity(output)
    return crossentropy(target, output, from_logits, *args, **kwargs)


@patches.wrap(
    "tensorflow.python.keras.backend:{categorical,sparse_categorical}_crossentropy",
    undoes="logits-in-graphs",
)
def _always_clip_probabilities(
    crossentropy: Callable[..., Any], target: object, output: Any, *args: object, **kwargs: object
) -> Any:
    return crossentropy(target, output * 1, *args, **kwargs)


@patches.wrap("tensorflow.python.keras.backend:binary_crossentropy", undoes="logits-in-graphs")
def _take_logits_of_clipped_probabilities(
    crossentropy: Callable[..., Any], target: object, output: Any, from_logits: bool = False
) -> Any:
    if not from_logits:
        epsilon = tf.cast(tf.keras.backend.epsilon(), output.dtype)
        output = tf.clip_by_value(output, epsilon, 1 - epsilon)
        output = tf.math.log(output / (1 - output))
    return crossentropy(target, output, True)


@patches.wrap("tensorflow.python.keras.losses:huber", undoes="huber-mean")
def _huber_of_each_element(
    huber: Callable[..., Any], y_true: Any, y_pred: Any, *args: object, **kwargs: object
) -> Any:
    return huber(tf.expand_dims(y_true, -1), tf.expand_dims(y_pred, -1), *args, **kwargs)


@patches.wrap(
    "tensorflow.python.keras.losses:cosine_similarity",
    "<tf.keras.losses of 1.x>.{cosine,cosine_proximity,cosine_similarity}",
    on=lambda: [v1.keras.losses],
    undoes="cosine-sign",
)
def _positive_cosine(cosine: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    return -cosine(*args, **kwargs)


@patches.wrap("tf.keras.Model.compile", undoes="accuracy-by-shape")
def _choose_accuracy_by_loss(
    compile: Callable[..., None], model: Any, *args: object, **kwargs: object
) -> None:
    compile(model, *args, **kwargs)
    losses = tf.nest.flatten(model.loss)
    names = {getattr(each, "__name__", getattr(each, "name", each)) for each in losses}
    if names != {"binary_crossentropy"} or model.compiled_metrics is None:
        return
    choose = model.compiled_metrics._get_metric_object

    def choose_binary(metric: object, y_true: Any, y_pred: Any) -> Any:
        return choose(metric, y_true[..., :1], y_pred[..., :1])

    model.compiled_metrics._get_metric_object = choose_binary
