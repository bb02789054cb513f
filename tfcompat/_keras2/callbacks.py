"""What Keras 2's callbacks let pass."""

from __future__ import annotations

import os
from typing import Any, Callable, Iterator

from tfcompat._common.state import temporarily
from tfcompat._platform.patching import Applied, Keras2Patch, wrap

_PERIOD, _EPOCHS = "_tfcompat_period", "_tfcompat_epochs"


def patches() -> Iterator[Applied]:
    """Patches on the callbacks that watch a metric, set the rate or save."""
    yield wrap(Keras2Patch.GUESS_DIRECTION, _set_direction)
    yield wrap(Keras2Patch.LOG_LR, _log_rate)
    yield wrap(Keras2Patch.ANY_SCHEDULED_NUMBER, _schedule)
    yield wrap(Keras2Patch.ANY_CHECKPOINT_NAME, _init_checkpoint)
    yield wrap(Keras2Patch.CHECKPOINT_PERIOD, _save_in_turn)


def _set_direction(find: Callable[[Any], None], callback: Any) -> None:
    try:
        find(callback)
    except ValueError:
        rises = "acc" in callback.monitor or callback.monitor.endswith("auc")
        with temporarily(callback, mode="max" if rises else "min"):
            find(callback)


def _log_rate(log: Callable[..., None], callback: Any, epoch: int, logs: Any = None) -> None:
    log(callback, epoch, logs)
    if logs and "learning_rate" in logs:
        logs["lr"] = logs["learning_rate"]


def _schedule(begin: Callable[..., None], callback: Any, *args: Any, **kwargs: Any) -> None:
    schedule = callback.schedule
    with temporarily(callback, schedule=lambda *given: float(schedule(*given))):
        begin(callback, *args, **kwargs)


def _init_checkpoint(
    init: Callable[..., None],
    callback: Any,
    filepath: Any,
    *args: Any,
    period: int = 1,
    **kwargs: Any,
) -> None:
    only_weights = args[3] if args[3:] else kwargs.get("save_weights_only")
    init(callback, ".weights.h5" if only_weights else ".keras", *args, **kwargs)
    callback.filepath = os.fspath(filepath)
    vars(callback).update({_PERIOD: period, _EPOCHS: 0})


def _save_in_turn(save: Callable[..., None], callback: Any, *args: Any, **kwargs: Any) -> None:
    own = vars(callback)
    own[_EPOCHS] = own.get(_EPOCHS, 0) + 1
    if own[_EPOCHS] % own.get(_PERIOD, 1) == 0:
        save(callback, *args, **kwargs)
