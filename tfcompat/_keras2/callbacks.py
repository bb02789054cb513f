"""What Keras 2's callbacks let pass."""

from __future__ import annotations

import os
from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Callback

_PERIOD, _EPOCHS = "_tfcompat_period", "_tfcompat_epochs"


patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "tf.keras.callbacks.EarlyStopping._set_monitor_op",
    reason="A metric that Keras does not know is to fall, unless its name says accuracy.",
    classes=Classes.DEFINING_BASE,
)
def _guess_direction(find: Callable[[Any], None], callback: Callback) -> None:
    try:
        find(callback)
    except ValueError:
        rises = "acc" in callback.monitor or callback.monitor.endswith("auc")
        with temporarily(callback, mode="max" if rises else "min"):
            find(callback)


@patches.wrap(
    "tf.keras.callbacks.{LearningRateScheduler,ReduceLROnPlateau}.on_epoch_end",
    reason='The rate is logged as `"lr"` too.',
)
def _log_lr(log: Callable[..., None], callback: Callback, epoch: int, logs: Any = None) -> None:
    log(callback, epoch, logs)
    if logs and "learning_rate" in logs:
        logs["lr"] = logs["learning_rate"]


@patches.wrap(
    "tf.keras.callbacks.LearningRateScheduler.on_epoch_begin",
    reason="A schedule may return a tensor.",
)
def _any_scheduled_number(
    begin: Callable[..., None], callback: Callback, *args: object, **kwargs: object
) -> None:
    schedule = callback.schedule
    with temporarily(callback, schedule=lambda *given: float(schedule(*given))):
        begin(callback, *args, **kwargs)


@patches.wrap(
    "tf.keras.callbacks.ModelCheckpoint.__init__", reason="It takes any path, and `period`."
)
def _any_checkpoint_name(
    init: Callable[..., None],
    callback: Callback,
    filepath: Any,
    *args: object,
    period: int = 1,
    **kwargs: object,
) -> None:
    only_weights = args[3] if args[3:] else kwargs.get("save_weights_only")
    init(callback, ".weights.h5" if only_weights else ".keras", *args, **kwargs)
    callback.filepath = os.fspath(filepath)
    vars(callback).update({_PERIOD: period, _EPOCHS: 0})


@patches.wrap(
    "tf.keras.callbacks.ModelCheckpoint.on_epoch_end", reason="It saves once in `period` epochs."
)
def _checkpoint_period(
    save: Callable[..., None], callback: Callback, *args: object, **kwargs: object
) -> None:
    own = vars(callback)
    own[_EPOCHS] = own.get(_EPOCHS, 0) + 1
    if own[_EPOCHS] % own.get(_PERIOD, 1) == 0:
        save(callback, *args, **kwargs)
