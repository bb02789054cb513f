"""Have a loaded model compute its loss and its metrics as the Keras that saved it did."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

from tfcompat._loading.context import Context
from tfcompat._platform import replica_context, seeds
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.internals import mask_of
from tfcompat._platform.libraries import is_library
from tfcompat._platform.meanings import scores
from tfcompat._platform.meanings.rules import give, of_keras
from tfcompat._platform.patching import Applied, Patches, Span, all_of
from tfcompat._platform.protocols import Loss, Model
from tfcompat._platform.tf import has, is_tensor, tf

_of_keras_2 = Patches(Span.LOADED_SCORES, when="keras3")
_other_mean = Patches(Span.LOADED_SCORES)


class SavedScoring:
    """The rules of one model. They hold until it is compiled again."""

    def __init__(self, model: Model, context: Context) -> None:
        self._compilation = framework.compilation(model)
        self._is_of_keras_2 = has.keras3 and not context.from_keras3
        saved = of_keras(context.version)
        self.has_other_mean = saved.averages_unmasked_steps != has.averages_unmasked_steps

    def give_to(self, model: Model) -> None:
        """Put the rules that are needed around the model's methods."""
        if self._is_of_keras_2 or self.has_other_mean:
            give(model, "compute_loss", self._loss)
        if self._is_of_keras_2:
            give(model, "compute_metrics", self._scored)

    def _patches(self) -> Iterator[Applied]:
        if self._is_of_keras_2:
            yield _of_keras_2.applied()
            yield scores.patches.applied_in_thread()
            if not replica_context.current():  # Our own steps have these already.
                yield framework.metric_patches()
        if self.has_other_mean and not seeds.is_portable():
            yield _other_mean.applied()

    def _holds(self, model: Model) -> bool:
        return framework.compilation(model) is self._compilation

    def _scored(self, method: Callable[..., Any], model: Model, *args: Any, **kwargs: Any) -> Any:
        method = method if is_library(method.__module__) else runtime.autograph(method)
        with all_of(self._patches()) if self._holds(model) else contextlib.nullcontext():
            return method(model, *args, **kwargs)

    def _loss(self, method: Callable[..., Any], model: Model, *args: Any, **kwargs: Any) -> Any:
        total = self._scored(method, model, *args, **kwargs)
        is_keras_2s = self._is_of_keras_2 and self._holds(model) and is_library(method.__module__)
        return scores.logged_as_mean(model, total) if is_keras_2s else total


@_of_keras_2.wrap(
    "tf.keras.losses.Loss.__call__",
    "keras.src.trainers.compile_utils:MetricsList.update_state",
    reason="Keras 2 makes a column of targets that have one axis.",
)
def _targets_as_column(
    score: Callable[..., Any], scorer: object, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    return score(scorer, scores.as_column(y_true, y_pred), y_pred, sample_weight)


@_other_mean.wrap(
    "<Loss>.__call__",
    reason="A masked loss is the mean over all steps up to 2.10, and later over the unmasked ones.",
    on=lambda: [framework.loss_class()],
)
def _masked_mean(
    call: Callable[..., Any], loss: Loss, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    mask, value = mask_of(y_pred), call(loss, y_true, y_pred, sample_weight)
    if not is_tensor(mask) or loss.reduction not in scores.MEANS:
        return value
    unmasked = tf.reduce_mean(tf.cast(mask, value.dtype))
    return (
        value * unmasked if has.averages_unmasked_steps else tf.math.divide_no_nan(value, unmasked)
    )
