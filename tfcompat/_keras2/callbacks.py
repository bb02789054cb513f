"""What Keras 2's callbacks let pass, and how they decided."""

from __future__ import annotations

import inspect
import logging
import os
import re
from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._platform import seeds
from tfcompat._platform.patching import Patches, Span, Target
from tfcompat._platform.protocols import Callback

_PERIOD, _EPOCHS = "_tfcompat_period", "_tfcompat_epochs"
#: The names of the values that each callback expects to rise.
_RISING = {
    "EarlyStopping": "(acc|accuracy|auc)$",
    "ModelCheckpoint": "acc|^fmeasure",
    "ReduceLROnPlateau": "acc",
}
#: Other names that sound as if they should.
_SCORES = "(?i)(auc|precision|recall|iou|f1|fmeasure)(?!.*loss)"


patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "tf.keras.callbacks.{EarlyStopping,ModelCheckpoint,ReduceLROnPlateau}.__init__",
    reason='With `mode="auto"`, the name of the watched value tells whether it is to rise.',
    order=-1,
)
def _direction_by_name(target: Target, init: Callable[..., None], *args: Any, **kw: Any) -> None:
    call = inspect.signature(init).bind(*args, **kw)
    monitor = call.arguments.get("monitor", "val_loss")
    if call.arguments.get("mode") not in ("min", "max") and not seeds.is_portable():
        rises = re.search(_RISING[target.owner.__name__], monitor)
        call.arguments["mode"] = "max" if rises else "min"
        if not rises and re.search(_SCORES, monitor):
            logging.getLogger("tfcompat").warning(
                '%s takes the lowest %s for the best, as in Keras 2. Pass mode="max" if it is to '
                "rise.",
                target.owner.__name__,
                monitor,
            )
    init(*call.args, **call.kwargs)


@patches.wrap(
    "tf.keras.callbacks.EarlyStopping.on_train_end",
    reason="The best weights are restored only if training has stopped early.",
    order=-1,
)
def _restore_only_after_stop(end: Callable[..., None], callback: Any, logs: Any = None) -> None:
    is_restored = callback.restore_best_weights and callback.stopped_epoch > 0
    with temporarily(callback, restore_best_weights=is_restored):
        end(callback, logs)


@patches.wrap(
    "tf.keras.callbacks.History.on_epoch_end",
    reason="The history lists the loss first and the validation last, and is not sorted.",
)
def _history_in_order(
    note: Callable[..., None], history: Any, epoch: int, logs: Any = None
) -> None:
    names = getattr(history.model, "metrics_names", [])
    ordered = [
        name for name in (*names, *(f"val_{each}" for each in names)) if name in (logs or ())
    ]
    note(history, epoch, logs and {**dict.fromkeys(ordered), **logs})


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
