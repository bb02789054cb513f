"""Callbacks that watch a metric decide as today's Keras does."""

from __future__ import annotations

import inspect
import math
import re
from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Callback

_RISING = re.compile(
    r"(?i)acc(urac|\b|_)|auc\b|auc_|precision|recall|sensitivity|specificity|iou\b|io_u|f1|f_?beta"
    r"|fmeasure|r2_?score|similarity|correlation"
)


patches = Patches(Span.PORTABLE)


@patches.wrap(
    "tf.keras.callbacks.{EarlyStopping,ReduceLROnPlateau,ModelCheckpoint}.__init__",
    reason='Older callbacks forget whether their `mode` was `"auto"`.',
)
def _note_mode(
    init: Callable[..., None], callback: Callback, *args: object, **kwargs: object
) -> None:
    init(callback, *args, **kwargs)
    by_position = dict(zip(list(inspect.signature(init).parameters)[1:], args))
    vars(callback).setdefault("mode", {**by_position, **kwargs}.get("mode", "auto"))


def _sign(callback: Any) -> int:
    """1 if the watched value is to rise, and else -1."""
    mode = getattr(callback, "mode", None)
    if mode is None:  # It was made before portable mode began.
        return 1 if callback.monitor_op(1, 0) else -1
    if mode in ("min", "max"):
        return 1 if mode == "max" else -1
    name = re.sub("^val_", "", callback.monitor)
    outer = list(getattr(callback.model, "metrics", None) or ())
    metrics = [*outer, *(inner for each in outer for inner in getattr(each, "metrics", ()))]
    kinds = [type(each) for each in metrics if getattr(each, "name", None) == name]
    words = [cls.__name__ for kind in kinds for cls in kind.__mro__ if is_library(cls.__module__)]
    return 1 if not name.endswith("loss") and _RISING.search(" ".join([name, *words])) else -1


def _comparison(callback: Callback) -> Callable[[Any, Any], bool]:
    """Whether a value is better than another by more than ``min_delta``."""
    sign, margin = _sign(callback), abs(getattr(callback, "min_delta", 0))
    return lambda value, other: other is None or bool(sign * value - margin > sign * other)


@patches.wrap(
    "tf.keras.callbacks.{ReduceLROnPlateau,ModelCheckpoint}.on_epoch_end",
    reason="Releases disagree on whether a metric such as precision is to rise.",
)
def _todays_direction(
    end_epoch: Callable[..., None], callback: Any, *args: Any, **kwargs: Any
) -> None:
    if callback.best is not None and math.isinf(callback.best):
        callback.best = -_sign(callback) * math.inf
    with temporarily(callback, monitor_op=_comparison(callback), min_delta=0):
        end_epoch(callback, *args, **kwargs)


@patches.replace(
    "tf.keras.callbacks.EarlyStopping.on_train_begin",
    reason="Releases start the count of patience in different ways.",
)
def _begin_early_stopping(callback: Callback, logs: object = None) -> None:
    vars(callback).update(wait=0, stopped_epoch=0, best=None, best_weights=None, best_epoch=0)


@patches.replace(
    "tf.keras.callbacks.EarlyStopping.on_epoch_end",
    reason="Releases count patience and use `baseline` in different ways.",
)
def _consider_stopping(callback: Any, epoch: int, logs: Any = None) -> None:
    value, is_better = callback.get_monitor_value(logs), _comparison(callback)
    if value is None or epoch < getattr(callback, "start_from_epoch", 0):
        return
    callback.wait += 1
    if is_better(value, callback.best):
        callback.best, callback.best_epoch = value, epoch
        if callback.restore_best_weights:
            callback.best_weights = callback.model.get_weights()
        if is_better(value, callback.baseline):
            callback.wait = 0
    elif callback.wait >= callback.patience and epoch > 0:
        callback.stopped_epoch, callback.model.stop_training = epoch, True


@patches.replace(
    "tf.keras.callbacks.EarlyStopping.on_train_end",
    reason="Releases disagree on when the best weights are restored.",
)
def _end_early_stopping(callback: Any, logs: Any = None) -> None:
    if callback.stopped_epoch and callback.verbose:
        print(f"Epoch {callback.stopped_epoch + 1}: early stopping")
    if callback.restore_best_weights and callback.best_weights is not None:
        if callback.verbose:
            print(f"Restoring the weights of the best epoch, {callback.best_epoch + 1}.")
        callback.model.set_weights(callback.best_weights)
