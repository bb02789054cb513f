"""Training: the epochs, with validation and callbacks around them."""

from __future__ import annotations

import itertools
from typing import Any, Callable

from tfcompat import _seeds
from tfcompat._adapters import framework
from tfcompat._data.sources import Order
from tfcompat._tf import tf
from tfcompat._training.callbacks import Callbacks
from tfcompat._training.epoch import Loop
from tfcompat._training.logs import Logs
from tfcompat._training.models import memory_of
from tfcompat._training.progress import Progress


def shuffler(model: Any, initial_epoch: int) -> Callable[[], Order]:
    """Orders that depend on the seed and on the number of epochs that the model has trained."""
    memory = memory_of(model)
    memory.epochs = max(memory.epochs, initial_epoch)
    passes: dict[int, Any] = {}  # With steps_per_epoch, several can start in one epoch.

    def next_order() -> Order:
        stream = 0, memory.epochs, next(passes.setdefault(memory.epochs, itertools.count()))
        return lambda size: _seeds.permutation(size, *stream)

    return next_order


def fit(
    training: Loop,
    validation: Loop | None,
    *,
    epochs: range,
    validates: Callable[[int], bool],
    callbacks: Any,
    verbose: int,
) -> Any:
    """Train, inside the strategy's scope, and return the ``History``."""
    model, stream = training.steps.model, training.stream
    memory = memory_of(model)

    history = tf.keras.callbacks.History()
    listeners = Callbacks(callbacks, model, verbose, epochs.stop, stream.steps, history)
    model.stop_training = False
    framework.begin(model, "train")
    listeners.on("train_begin", Logs())
    history.history = Logs()
    model.history = history
    first, skip = framework.resume(model, epochs.start, stream.steps)
    if first > memory.epochs:
        memory.epochs = first
        stream.rewind()

    progress, logs = Progress(verbose), Logs()
    for epoch in range(first, epochs.stop):
        framework.reset_metrics(model)
        listeners.on("epoch_begin", epoch, Logs())
        progress.begin(
            stream.steps, f"Epoch {epoch + 1}/{epochs.stop}" if epochs.stop > 1 else None
        )
        logs = training.logs(listeners, progress, skip if epoch == first else 0)
        memory.epochs += 1
        if validation is not None and validates(epoch):
            results = validation.evaluate(listeners, Progress(0))
            logs.update((f"val_{name}", value) for name, value in results.items())
        progress.end(logs)
        listeners.on("epoch_end", epoch, logs)
        if model.stop_training:
            break
    if epochs.stop > 0:
        framework.finish(model)
    framework.synchronise(model)
    listeners.on("train_end", logs)
    return history
