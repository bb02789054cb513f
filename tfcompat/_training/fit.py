"""Training: the epochs, with validation and callbacks around them."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._common.mode import Mode
from tfcompat._platform.generations import framework
from tfcompat._platform.protocols import Callback, History
from tfcompat._training.callbacks import Callbacks
from tfcompat._training.epoch import Loop
from tfcompat._training.logs import Logs
from tfcompat._training.models import memory_of
from tfcompat._training.progress import Progress


class Journal:
    """Keeps a run from one process to the next. This one keeps nothing."""

    #: Unless set, the weights are a later stage's, and the optimizer's averages are not theirs.
    holds_optimizer = True

    def resume(
        self, training: Loop, validation: Loop | None, validates: Callable[[int], bool]
    ) -> int:
        """Bring the model and the data to where they were. Returns the epoch to start with."""
        return 0

    def before_begin(self, callbacks: list[Callback]) -> None:
        """Called before ``on_train_begin``."""

    def begin(self, callbacks: list[Callback], history: History) -> None:
        """Called after ``on_train_begin``, which resets the callbacks."""

    def before_callbacks(self, logs: dict[str, Any]) -> None:
        """Called before ``on_epoch_end``."""

    def record(self, epoch: int, whole: bool, callbacks: list[Callback], history: History) -> None:
        """Called after ``on_epoch_end``. Unless ``whole``, the epoch was stopped before its end."""

    def close(self) -> None:
        """Called at the end, also after an error."""


def fit(
    training: Loop,
    validation: Loop | None,
    *,
    epochs: range,
    validates: Callable[[int], bool],
    callbacks: object,
    verbose: int,
    journal: Journal,
) -> History:
    """Train, inside the strategy's scope, and return the ``History``."""
    model, stream = training.step.model, training.stream
    memory = memory_of(model)
    start = max(epochs.start, journal.resume(training, validation, validates))

    callback_list = Callbacks(
        callbacks, model, verbose, epochs.stop, stream.steps, with_history=True
    )
    history = model.history
    model.stop_training = False
    framework.begin(model, Mode.TRAIN)
    journal.before_begin(callback_list.all)
    callback_list.on("train_begin", Logs())
    history.history = Logs(history.history)
    journal.begin(callback_list.all, history)
    first, skip = framework.resume(model, start, stream.steps)
    if first > max(start, memory.epochs):
        memory.epochs = first
        stream.rewind()

    progress, logs = Progress(verbose), Logs()
    for epoch in range(first, epochs.stop):
        framework.reset_metrics(model)
        callback_list.on("epoch_begin", epoch, Logs())
        progress.begin(
            stream.steps, f"Epoch {epoch + 1}/{epochs.stop}" if epochs.stop > 1 else None
        )
        skipped, steps_before = skip if epoch == first else 0, memory.steps
        logs = training.logs(callback_list, progress, skipped)
        whole = not model.stop_training or skipped + memory.steps - steps_before == stream.steps
        framework.synchronise(model)
        if validation is not None and validates(epoch):
            results = validation.evaluate(callback_list, Progress(0))
            logs.update((f"val_{name}", value) for name, value in results.items())
        memory.epochs += 1
        progress.end(logs)
        journal.before_callbacks(logs)
        callback_list.on("epoch_end", epoch, logs)
        journal.record(epoch, whole, callback_list.all, history)
        if model.stop_training:
            break
    if epochs.stop > 0 and journal.holds_optimizer:
        framework.finish(model)
    callback_list.on("train_end", logs)
    return history
