"""``fit_dataset(checkpoint=...)``: save after each epoch, and go on from the last one."""

from __future__ import annotations

import logging
from typing import Any, Callable

import numpy as np

from tfcompat._backend import internals
from tfcompat._backend.generations import runtime
from tfcompat._backend.protocols import Callback, History, Model
from tfcompat._backend.tf import as_python_number, tf
from tfcompat._devices import strategies
from tfcompat._engine.checkpoints import archive, saving
from tfcompat._engine.checkpoints.entries import ONLY, optimizers_of
from tfcompat._engine.checkpoints.loading import Loading
from tfcompat._engine.training.epoch import Loop
from tfcompat._engine.training.fit import Journal
from tfcompat._engine.training.models import memory_of
from tfcompat._errors import CheckpointError

logger = logging.getLogger("tfcompat")

_keras = tf.keras.callbacks
#: Keras's callbacks that remember earlier epochs, and the attributes in which they do.
_WATCHERS = (_keras.EarlyStopping, _keras.ReduceLROnPlateau, _keras.ModelCheckpoint)
_MEMORY = ("best", "best_epoch", "wait", "cooldown_counter", "stopped_epoch")


class Checkpointed(Journal):
    """Make it before the data is opened, since it sets the model's count of epochs."""

    def __init__(self, model: Model, path: str, epochs: range) -> None:
        archive.require_writable(path)
        optimizers_of(model)  # Refuses one that cannot be saved.
        if runtime.trains_converted_copy(strategies.active()):
            raise saving.out_of_reach()
        self._model, self._path, self._epochs = model, path, epochs
        self._contents = archive.read(path) if archive.exists(path) else None
        self._run: dict[str, Any] = {}
        self._pending: list[tuple[Any, dict[str, Any]]] = []
        if self._contents is None:
            return
        entry = self._contents.manifest.get("entries", {}).get(ONLY, {})
        trained = entry.get("epochs", 0)
        self._run = self._contents.manifest.get("fit") or {"epoch": trained}
        if self._run["epoch"] < epochs.start:
            raise CheckpointError(
                f"The checkpoint {path} ends after epoch {self._run['epoch']}, before "
                f"initial_epoch={epochs.start}. Leave initial_epoch out, or use another file."
            )
        # The data is opened as the first run opened it, and then taken through the same epochs.
        memory_of(model).epochs = max(0, trained - (self._run["epoch"] - epochs.start))

    def resume(
        self, training: Loop, validation: Loop | None, validates: Callable[[int], bool]
    ) -> int:
        if self._contents is None:
            return self._epochs.start
        training.prepare()
        loading, done = Loading({ONLY: self._model}, self._path, self._contents), self._run["epoch"]
        if self._run.get("stopped") or done >= self._epochs.stop:
            logger.warning(
                "The run in %s has ended, after %d epochs. To train anew, delete that file.",
                self._path,
                done,
            )
            loading.apply(with_streams=True)
            return max(done, self._epochs.stop)
        logger.info("Going on from %s, after epoch %d.", self._path, done)
        for epoch in range(self._epochs.start, done):
            training.stream.skip_epoch()
            if validation is not None and validates(epoch):
                validation.stream.skip_epoch()
            memory_of(self._model).epochs += 1
        loading.apply(with_streams=True)
        return int(done)

    def begin(self, callbacks: list[Callback], history: History) -> None:
        if self._contents is None:
            return
        arrays, self._contents = self._contents.arrays, None
        history.epoch = list(self._run.get("epochs", ()))
        for name, array in self._run.get("history", {}).items():
            history.history[name] = [as_python_number(value) for value in arrays[array]]
        for callback, saved in zip(_watchers(callbacks), self._run.get("callbacks", ())):
            if saved["class"] == _class_of(callback):
                state = {name: arrays[array].item() for name, array in saved["numbers"].items()}
                if saved["best_weights"]:
                    state["best_weights"] = [arrays[array] for array in saved["best_weights"]]
                vars(callback).update(state)
                self._pending.append((callback, state))

    def before_callbacks(self) -> None:
        """Keras 3 chooses a callback's direction at the first epoch's end, and forgets its best."""
        while self._pending:
            callback, state = self._pending.pop()
            if getattr(callback, "monitor_op", True) is None:
                internals.choose_direction(callback)
                vars(callback).update(state)

    def record(self, epoch: int, callbacks: list[Callback], history: History) -> None:
        manifest, arrays = saving.gather({ONLY: self._model})

        def stored(value: object) -> str:
            name = f"fit/{len(arrays)}"
            arrays[name] = np.asarray(value)
            return name

        def described(callback: Callback) -> dict[str, Any]:
            numbers = {name: vars(callback).get(name) for name in _MEMORY}
            return {
                "class": _class_of(callback),
                "numbers": {name: stored(n) for name, n in numbers.items() if n is not None},
                "best_weights": list(map(stored, vars(callback).get("best_weights") or ())),
            }

        manifest["fit"] = {
            "epoch": epoch + 1,
            "stopped": bool(self._model.stop_training),
            "epochs": list(history.epoch),
            "history": {k: stored(v) for k, v in history.history.items() if _is_numbers(v)},
            "callbacks": list(map(described, _watchers(callbacks))),
        }
        archive.write(self._path, archive.Contents(manifest, arrays))


def _watchers(callbacks: list[Callback]) -> list[Any]:
    return [callback for callback in callbacks if isinstance(callback, _WATCHERS)]


def _class_of(callback: Callback) -> str:
    return next(cls.__name__ for cls in _WATCHERS if isinstance(callback, cls))


def _is_numbers(values: list[Any]) -> bool:
    """A callback can put anything in the logs."""
    numeric = all(isinstance(value, (int, float, np.ndarray)) for value in values)
    is_regular = numeric and len(set(map(np.shape, values))) == 1
    return is_regular and np.asarray(values).dtype.kind in "biuf"
