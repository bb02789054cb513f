"""One pass of a step over a stream, for training, evaluation and prediction alike."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Callable, Generator, Iterator

from tfcompat._common.mode import Mode
from tfcompat._common.notices import warn_once
from tfcompat._input.ahead import ReadAhead
from tfcompat._input.batch import Batch
from tfcompat._input.stream import Stream
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Applied, all_of
from tfcompat._platform.protocols import Model, Strategy
from tfcompat._platform.tf import has
from tfcompat._steps import events
from tfcompat._training import predictions
from tfcompat._training.callbacks import Callbacks
from tfcompat._training.class_weights import ClassWeights
from tfcompat._training.feeders import feeder_for
from tfcompat._training.inputs import text_explained
from tfcompat._training.logs import Logs, as_logs
from tfcompat._training.progress import Progress
from tfcompat._training.steps import ModelStep

#: The attribute of the model with which a callback ends each kind of pass.
_STOP_FLAGS = {
    Mode.TRAIN: "stop_training",
    Mode.TEST: "stop_evaluating",
    Mode.PREDICT: "stop_predicting",
}


class Loop:
    """Runs epochs of one step over one stream."""

    def __init__(
        self,
        model: Model,
        mode: Mode,
        strategy: Strategy,
        stream: Stream,
        xla: bool = False,
        class_weights: ClassWeights | None = None,
    ) -> None:
        self.step = ModelStep(model, mode, strategy, uniform=stream.source.uniform, xla=xla)
        self.stream, stream.source.runs_on = stream, strategy
        first = stream.peek()  # It shows where the data can be read.
        self._feeder = feeder_for(self.step, stream, weighs=class_weights is not None)
        self._weighted: Callable[[Batch], Batch] = class_weights or (lambda batch: batch)
        if class_weights and self._feeder.reads_in_graph:
            class_weights(first)  # Only for its errors.
            self.step.class_weights = class_weights.for_graphs(self.step.memory.class_tables)
            self._weighted = lambda batch: batch
        #: Of arrays, all rows in the user's order, so that an error can name one.
        self._sample: Batch = getattr(stream.source, "data", None) or first
        with text_explained(model, self._sample):
            self._feeder.build(self._weighted(first))
        self._warn_of_idle_cores(first.rows)

    def _warn_of_idle_cores(self, rows: int) -> None:
        cores = self.step.replicas
        if runtime.drives_tpu(self.step.strategy) and rows % cores and self.stream.steps != 1:
            warn_once(
                f"A batch of {rows} rows does not divide among the TPU's {cores} cores, so each "
                "core runs all of it. The results are right, but come no faster than on one core. "
                f"Use a batch size that is a multiple of {cores}."
            )

    def announced(self) -> Applied:
        """Tell those who listen that the model is being trained, inside a ``with``."""
        facts = self.step.model, self.stream.peek().rows, self.step.replicas
        return all_of(listener.fitting(*facts) for listener in events.listeners())

    def prepare(self) -> None:
        """Trace the step for the first batch, without running it."""
        self._feeder.prepare(self._weighted(self.stream.peek()))

    def callbacks_and_bar(self, callbacks: object, verbose: int) -> tuple[Callbacks, Progress]:
        """Make the callbacks and the bar for a pass outside ``fit``."""
        model, steps = self.step.model, self.stream.steps
        return Callbacks(callbacks, model, verbose, 1, steps), Progress(verbose)

    def logs(self, callbacks: Callbacks, progress: Progress, skip: int = 0) -> Logs:
        """Train or evaluate for one epoch. The caller has reset the metrics."""
        logs = Logs()
        with contextlib.closing(self._results(callbacks, progress, skip)) as results:
            for logs in results:  # noqa: B007 (the last one counts)
                pass
        if has.logs_from_metrics and self.step.updates_all_metrics:
            totals = self.step.model.get_metrics_result()
            if set(totals) == set(logs):
                return as_logs(dict(zip(totals, runtime.evaluate(list(totals.values())))))
        return logs

    def evaluate(self, callbacks: Callbacks, progress: Progress) -> Logs:
        """Everything that ``evaluate`` does."""
        model = self.step.model
        framework.synchronise(model)
        framework.begin(model, Mode.TEST)
        model.stop_evaluating = False
        callbacks.on("test_begin", Logs())
        framework.reset_metrics(model)
        progress.begin(self.stream.steps)
        logs = self.logs(callbacks, progress)
        progress.end(logs)
        callbacks.on("test_end", logs)
        return logs

    def predict(self, callbacks: Callbacks, progress: Progress) -> Any:
        """Everything that ``predict`` does."""
        framework.synchronise(self.step.model)
        self.step.model.stop_predicting = False
        callbacks.on("predict_begin", Logs())
        progress.begin(self.stream.steps)
        outputs = [
            each for logs in self._results(callbacks, progress, 0) for each in logs["outputs"]
        ]
        progress.end({})
        callbacks.on("predict_end", Logs())
        return predictions.joined(outputs)

    def _results(
        self, callbacks: Callbacks, progress: Progress, skip: int
    ) -> Generator[Logs, None, None]:
        hooked = callbacks.with_batch_hooks(self.step.mode)
        given = itertools.islice(self.stream.epoch(), skip, None)
        ahead = ReadAhead(given, self.stream.source.may_read_ahead(hooked))
        with contextlib.closing(ahead):
            yield from self._executions(ahead, callbacks, progress, skip)
        self.stream.put_back(ahead.waiting)
        self._feeder.end_pass()
        self.stream.end_epoch()

    def _executions(
        self, ahead: ReadAhead, callbacks: Callbacks, progress: Progress, done: int
    ) -> Iterator[Logs]:
        mode, model = self.step.mode, self.step.model
        batches = (self._weighted(batch) for batch in ahead if batch.arrays)
        stop_flag = _STOP_FLAGS[mode]
        self.step.forget_stale_programs()
        # Callbacks with batch hooks look on after each execution, as in Keras.
        watched = bool(callbacks.with_batch_hooks(mode))
        size = self._feeder.steps_per_execution if watched else None
        for first in batches:
            callbacks.on_batch(mode, "begin", done, Logs())
            outputs: list[Any] = []
            with self._feeder.execution(), text_explained(model, self._sample):
                for count, results in self._feeder.calls(
                    itertools.chain([first], batches), size, ahead
                ):
                    logs = Logs(outputs=results) if mode is Mode.PREDICT else as_logs(results[-1])
                    outputs += results if watched and mode is Mode.PREDICT else []
                    done += count
                    progress.advance(done, logs)
                    yield logs
                    if not watched and getattr(model, stop_flag):
                        break
            if watched:
                seen = Logs(outputs=predictions.joined(outputs)) if outputs else Logs(logs)
                callbacks.on_batch(mode, "end", done - 1, seen)
            if getattr(model, stop_flag):
                break
