"""Have callbacks stop, and be told of batches, as in an earlier release."""

from __future__ import annotations

import inspect
from typing import Any, Callable

import numpy as np

from tfcompat._behave_as.meanings.private import tf
from tfcompat._common.notices import warn_once
from tfcompat._common.state import temporarily
from tfcompat._platform.patching import Patches, Span

patches = Patches(Span.BEHAVE_AS)


@patches.wrap("tf.keras.callbacks.EarlyStopping.on_train_end", undoes="always-restore-best-weights")
def _restore_only_after_stopping(
    end: Callable[..., None], stopper: Any, logs: object = None
) -> None:
    restores = stopper.restore_best_weights and stopper.stopped_epoch > 0
    with temporarily(stopper, restore_best_weights=restores):
        end(stopper, logs)


@patches.wrap("tf.keras.callbacks.EarlyStopping.on_epoch_end", undoes="zero-patience")
def _stop_after_improving_too(
    end: Callable[..., None], stopper: Any, epoch: int, logs: object = None
) -> None:
    end(stopper, epoch, logs)
    if epoch > 0 and stopper.patience == 0 and stopper.get_monitor_value(logs) is not None:
        warn_once(
            "As on TensorFlow 2.7 to 2.11, EarlyStopping with patience=0 stops after the second "
            "epoch even if that was better. Pass patience=1 to go on while it improves."
        )
        stopper.stopped_epoch, stopper.model.stop_training = epoch, True


@patches.wrap("tf.keras.callbacks.EarlyStopping.__init__", undoes="stopping-direction")
def _maximize_only_accuracy(
    make: Callable[..., None], stopper: Any, *args: object, **kwargs: object
) -> None:
    call = inspect.signature(make).bind(stopper, *args, **kwargs)
    monitor = call.arguments.get("monitor", "val_loss")
    if call.arguments.get("mode") not in ("min", "max"):
        call.arguments["mode"] = "max" if "acc" in monitor else "min"
        if monitor.endswith("auc"):
            warn_once(
                f"As before TensorFlow 2.7, EarlyStopping wants {monitor} to fall. Pass mode='max'."
            )
    make(*call.args, **call.kwargs)


@patches.wrap("tf.keras.callbacks.CallbackList.on_train_batch_end", undoes="running-batch-logs")
def _report_each_batch(
    end: Callable[..., None], callbacks: Any, batch: int, logs: Any = None
) -> None:
    """The batch's own loss and size are what it has added to the epoch's mean."""
    progress_bar = tf.keras.callbacks.ProgbarLogger
    losses = getattr(callbacks.model, "compiled_loss", None)
    listeners = [
        each
        for each in callbacks.callbacks
        if each._implements_train_batch_hooks() and not isinstance(each, progress_bar)
    ]
    if not (listeners and losses and losses.metrics and "loss" in (logs or {})):
        return end(callbacks, batch, logs)
    mean = losses.metrics[0]
    sums = np.array([mean.total.numpy(), mean.count.numpy()], np.float64)
    total, size = sums - vars(callbacks).get("_tfcompat_sums", 0) * (batch > 0)
    callbacks._tfcompat_sums = sums
    own = {**tf.nest.map_structure(float, logs), "batch": batch, "size": int(size)}
    own["loss"] = total / max(size, 1)
    with temporarily(callbacks, callbacks=listeners):
        end(callbacks, batch, own)
    for bar in callbacks.callbacks:
        if isinstance(bar, progress_bar):
            bar.on_train_batch_end(batch, logs)


@patches.wrap("tf.keras.Model.fit", undoes="callback-params")
def _tell_callbacks_of_the_data(fit: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    call = inspect.signature(fit).bind(*args, **kwargs)
    given = call.arguments
    if not isinstance(given.get("callbacks"), (list, tuple)):
        return fit(*args, **kwargs)
    first: Any = next(iter(tf.nest.flatten(given.get("x"))), None)
    rows = len(first) if hasattr(first, "shape") else None
    split = given.get("validation_split") or 0
    more = {
        "batch_size": rows and (given.get("batch_size") or 32),
        "samples": rows and int(rows * (1 - split)),
        "do_validation": bool(split) or given.get("validation_data") is not None,
    }
    teller = tf.keras.callbacks.LambdaCallback()
    # All callbacks share one dict.
    teller.on_train_begin = lambda logs=None: teller.params.update(more)
    given["callbacks"] = [teller, *given["callbacks"]]
    return fit(*call.args, **call.kwargs)
