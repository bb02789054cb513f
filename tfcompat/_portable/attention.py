"""The dropout of ``Attention`` and ``AdditiveAttention``. Other kinds hold a ``Dropout``."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import is_tensor, sizes_of, tf
from tfcompat._portable import uncovered
from tfcompat._portable.draws import is_training, noise_for, shape_to_draw

patches = Patches(Span.PORTABLE)


@patches.wrap(
    "tf.keras.layers.Attention._apply_scores",
    reason="One seed gives other masks on other releases.",
    when="attention_dropout",
    classes=Classes.DEFINING_BASE,
)
def _portable_attention_dropout(
    apply: Callable[..., Any],
    layer: Any,
    scores: Tensor,
    value: Tensor,
    scores_mask: Any = None,
    training: Any = None,
) -> Any:
    trains, rate = is_training(training), layer.dropout
    if trains is False or not rate:
        return apply(layer, scores, value, scores_mask, False)
    noise = None if is_tensor(trains) else noise_for(layer, trains)
    if noise is None:
        with uncovered.left_to_keras(layer):
            return apply(layer, scores, value, scores_mask, training)
    with temporarily(layer, dropout=0.0):
        plain = apply(layer, scores, value, scores_mask, False)
        if isinstance(plain, tuple):
            weights = plain[1]
        else:  # This release keeps the weights to itself, but gives them for unit vectors.
            *outer, _, keys = sizes_of(scores)
            units = tf.eye(keys, batch_shape=outer, dtype=scores.dtype)
            weights = apply(layer, scores, units, scores_mask, False)
    weights *= noise.kept(shape_to_draw(weights), rate, weights.dtype)
    result = tf.matmul(weights, value)
    return (result, weights) if isinstance(plain, tuple) else result
