"""``fit_dataset(checkpoint=...)``: save after each epoch, and go on from the last one."""

from __future__ import annotations

import contextlib
import logging
import weakref
from typing import Any, Callable

import numpy as np

from tfcompat._checkpoints import (
    agreement,
    archive,
    csv_logs,
    divergence,
    entries,
    monitors,
    saving,
    stages,
    storage,
    streams,
)
from tfcompat._checkpoints.archive import Archive
from tfcompat._checkpoints.entries import ONLY
from tfcompat._checkpoints.loading import LoadPlan
from tfcompat._checkpoints.positions import Positions
from tfcompat._checkpoints.stages import Relation
from tfcompat._common.state import Part, state
from tfcompat._errors import CheckpointError
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Callback, History, Model, Strategy
from tfcompat._platform.runtime_base import Feature
from tfcompat._platform.tf import as_python_number
from tfcompat._training.epoch import Loop
from tfcompat._training.fit import Journal
from tfcompat._training.models import memory_of

logger = logging.getLogger("tfcompat")


class _Authors(Part):
    def __init__(self) -> None:
        #: For each model, the path and the History of the file that it last wrote or resumed from.
        self.of_model: weakref.WeakKeyDictionary[Model, object] = weakref.WeakKeyDictionary()


class Checkpointed(Journal):
    """Make it before the data is opened, since it sets the model's count of epochs."""

    def __init__(
        self, model: Model, strategy: Strategy, path: str, epochs: range, restore: bool | None
    ) -> None:
        """``restore`` is the argument ``restore_optimizer``."""
        entries.optimizers_of(model)  # Refuses one that cannot be saved.
        runtime.require(Feature.CHECKPOINTS, strategy)
        self._model, self._path, self._epochs, self._restore = model, path, epochs, restore
        self._undo = contextlib.ExitStack()
        self._run: dict[str, Any] = {}
        self._earlier_stages: list[dict[str, Any]] = []
        self._relation = Relation.SAME
        self._monitors: monitors.Restored | None = None
        self._logs: csv_logs.Continued | None = None
        self._file = agreement.open_together(strategy, self._open)
        if self._file is None:
            return
        done, entry, memory = self._run["epoch"], _entry(self._file), memory_of(model)
        if done < epochs.start:
            self.close()
            raise CheckpointError(
                f"The checkpoint {path} ends after epoch {done}, before "
                f"initial_epoch={epochs.start}. Leave initial_epoch out, or use another file."
            )
        #: The model itself has come as far as the file, in this process.
        self._is_author = memory.steps == entry.get("steps") and (
            state.of(_Authors).of_model.get(model) == self._signature(self._file)
        )
        # The data is opened as the first run opened it, and then taken through the same epochs.
        memory.epochs = max(0, entry.get("epochs", 0) - (done - epochs.start))

    def _open(self) -> tuple[Archive | None, int]:
        storage.require_writable(self._path)
        if not storage.exists(self._path):
            return None, 0
        file = Archive(self._path)
        self._undo.callback(file.close)
        self._run = file.manifest.get("fit") or {"epoch": _entry(file).get("epochs", 0)}
        return file, self._run["epoch"]

    def _signature(self, source: Archive | archive.Contents) -> object:
        arrays = source.arrays if isinstance(source, archive.Contents) else source
        history = (source.manifest.get("fit") or {}).get("history", {})
        return self._path, {name: arrays[array].tobytes() for name, array in history.items()}

    def close(self) -> None:
        self._undo.close()

    def resume(
        self, training: Loop, validation: Loop | None, validates: Callable[[int], bool]
    ) -> int:
        model, file, epochs = self._model, self._file, self._epochs
        if file is not None and framework.has_own(model, "train_step"):
            training.prepare()  # The step may make weights.
        self._weights_at_start = len(entries.weights_of(model))
        self._stage = stages.describe(model, epochs)
        held_out = validation.stream if validation else None
        self._positions = Positions(training.stream, held_out, validates)
        if file is None:
            return epochs.start
        restore, done = self._choose_stage(file), int(self._run["epoch"])
        is_same = self._relation is Relation.SAME
        loading = LoadPlan({ONLY: model}, file, restore)
        stopped = is_same and self._run.get("stopped")
        if stopped or self._relation is Relation.EARLIER or done >= epochs.stop:
            logger.warning(
                "The run in %s has ended, after %d epochs. To train anew, delete that file."
                if is_same
                else "This stage of the run in %s is over. The model gets the weights of epoch %d.",
                self._path,
                done,
            )
            start = max(done, epochs.stop)
        else:
            logger.info("Going on from %s, after epoch %d.", self._path, done)
            check = is_same and not (self._is_author and epochs.start == done)
            self._positions.retrace(model, range(epochs.start, done), file, check)
            if is_same:
                streams.warn_of_lost_draws(model)
            start = done
        # What the user has done to the weights between two stages stays, as in plain Keras.
        if not (self._is_author and self._relation is Relation.NEXT):
            loading.apply(with_streams=True)
        state.of(_Authors).of_model[model] = self._signature(file)
        return start

    def _choose_stage(self, file: Archive) -> bool | None:
        """Returns whether to restore the optimizers, or ``None`` if the file has no stages."""
        run = self._run
        if "stage" not in run:
            return self._restore
        with file.expecting_damage((KeyError,)):
            self._relation = stages.relation(self._stage, self._epochs, file, self._restore)
            self._earlier_stages = list(run["earlier_stages"])
            if self._relation is Relation.NEXT and stages.is_over(run):
                self._earlier_stages.append({**run["stage"], "epochs": len(run["epochs"])})
        self.holds_optimizer = self._relation is not Relation.EARLIER
        return self._relation is Relation.SAME

    def before_begin(self, callbacks: list[Callback]) -> None:
        if self._file is not None:
            self._logs = csv_logs.Continued(callbacks, self._run, self._undo)

    def begin(self, callbacks: list[Callback], history: History) -> None:
        file, run = self._file, self._run
        if file is None:
            return
        rows = slice((stages.earlier(self._stage, run) or {}).get("epochs"))
        history.epoch = list(run.get("epochs", ()))[rows]
        for name, array in run.get("history", {}).items():
            history.history[name] = [as_python_number(value) for value in file[array]][rows]
        if self._relation is Relation.SAME:
            self._monitors = monitors.Restored(callbacks, file)
        file.close()

    def before_callbacks(self, logs: dict[str, Any]) -> None:
        self._loss = logs.get("loss", 0.0)
        if self._monitors:
            self._monitors.before_epoch_end()
        if self._logs:
            self._logs.before_epoch_end(logs, self._relation is Relation.SAME)

    def record(self, epoch: int, whole: bool, callbacks: list[Callback], history: History) -> None:
        if self._logs:
            self._logs.after_epoch_end()
        if not whole:
            self._skip(epoch, "it was stopped before its end, so a resumed run repeats it")
            return
        contents = saving.gather({ONLY: self._model})
        diverged = divergence.first_in(contents) if np.isfinite(self._loss).all() else "the loss"
        if diverged:
            self._skip(epoch, f"{diverged} is NaN or infinite")
            return
        entry = contents.manifest["entries"][ONLY]
        if len(entry["weights"]) != self._weights_at_start:  # The step has made weights.
            self._stage["frozen"], self._weights_at_start = entry["frozen"], len(entry["weights"])
        columns = {name: each for name, each in history.history.items() if _is_numbers(each)}
        contents.manifest["fit"] = {
            "epoch": epoch + 1,
            "stopped": bool(self._model.stop_training and monitors.stopped_early(callbacks, epoch)),
            "epochs": list(history.epoch),
            "history": {name: contents.add("fit", each) for name, each in columns.items()},
            "callbacks": monitors.save(callbacks, contents),
            "logs": csv_logs.save(callbacks),
            "data": self._positions.save(contents),
            "stage": self._stage,
            "earlier_stages": self._earlier_stages,
        }
        archive.write(self._path, contents)
        state.of(_Authors).of_model[self._model] = self._signature(contents)

    def _skip(self, epoch: int, reason: str) -> None:
        logger.warning(
            "Epoch %d is not saved, because %s. The checkpoint %s stays as it was.",
            epoch + 1,
            reason,
            self._path,
        )


def _entry(file: Archive) -> dict[str, Any]:
    return dict(file.manifest.get("entries", {}).get(ONLY, {}))


def _is_numbers(values: list[Any]) -> bool:
    # A callback can put anything in the logs.
    numeric = all(isinstance(value, (int, float, np.ndarray)) for value in values)
    is_regular = numeric and len(set(map(np.shape, values))) == 1
    return is_regular and np.asarray(values).dtype.kind in "biuf"
