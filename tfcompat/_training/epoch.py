"""One pass of a step over a stream, for training, evaluation and prediction alike."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import time
from typing import Any, Generator, Iterator, List, Tuple

from tfcompat._common.notices import warn_once
from tfcompat._input.ahead import ReadAhead
from tfcompat._input.batch import Batch
from tfcompat._input.stream import Stream
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Model, Strategy
from tfcompat._platform.tf import has
from tfcompat._training import predictions
from tfcompat._training.callbacks import Callbacks
from tfcompat._training.inputs import text_explained
from tfcompat._training.logs import Logs, as_logs
from tfcompat._training.progress import Progress
from tfcompat._training.steps import Steps

# A group of batches runs in one call. These bounds keep the bar and Ctrl-C responsive, and the
# memory small. Results do not depend on the grouping.
GROUP_STEPS = 256
GROUP_SECONDS = 0.1
GROUP_BYTES = 16 << 20
#: Shorter epochs gain less from a loop than it takes to compile.
GROUP_FROM = 16

#: The attribute of the model with which a callback ends each kind of pass.
_STOP_FLAGS = {"train": "stop_training", "test": "stop_evaluating", "predict": "stop_predicting"}
#: For each call of a program, its number of steps and its results.
_Calls = Iterator[Tuple[int, List[Any]]]


class Loop:
    """Runs epochs of one step over one stream."""

    def __init__(
        self, model: Model, mode: str, strategy: Strategy, stream: Stream, xla: bool = False
    ) -> None:
        many = stream.steps is None or stream.steps >= GROUP_FROM
        self.steps = _steps_for(strategy)(
            model, mode, strategy, uniform=stream.source.uniform, many=many, xla=xla, stream=stream
        )
        self.stream, stream.source.runs_on = stream, strategy
        #: Of arrays, all rows in the user's order, so that an error can name one.
        self._sample: Batch = getattr(stream.source, "data", None) or stream.peek()
        with text_explained(model, self._sample):
            self.steps.build(stream.peek())
        self._warn_of_idle_cores(stream.peek().rows)
        self._group_size, self._loops_in_graph = 1, runtime.loops(strategy)
        self._per_execution = framework.steps_per_execution(model)

    def _warn_of_idle_cores(self, rows: int) -> None:
        cores = self.steps.replicas
        if self.steps.tpu and rows % cores and self.stream.steps != 1:
            warn_once(
                f"A batch of {rows} rows does not divide among the TPU's {cores} cores, so each "
                "core runs all of it. The results are right, but come no faster than on one core. "
                f"Use a batch size that is a multiple of {cores}."
            )

    def prepare(self) -> None:
        """Trace the step for the first batch, without running it."""
        self.steps.prepare(self.stream.peek())

    def listeners(self, callbacks: Any, verbose: int) -> tuple[Callbacks, Progress]:
        """The callbacks and the bar for a pass outside ``fit``."""
        model, steps = self.steps.model, self.stream.steps
        return Callbacks(callbacks, model, verbose, 1, steps), Progress(verbose)

    def logs(self, callbacks: Callbacks, progress: Progress, skip: int = 0) -> Logs:
        """Train or evaluate for one epoch. The caller has reset the metrics."""
        logs = Logs()
        with contextlib.closing(self._results(callbacks, progress, skip)) as results:
            for logs in results:  # noqa: B007 (the last one counts)
                pass
        if has.logs_from_metrics and self.steps.updates_all_metrics:
            totals = self.steps.model.get_metrics_result()
            if set(totals) == set(logs):
                return as_logs(dict(zip(totals, runtime.evaluate(list(totals.values())))))
        return logs

    def evaluate(self, callbacks: Callbacks, progress: Progress) -> Logs:
        """Everything that ``evaluate`` does."""
        model = self.steps.model
        framework.synchronise(model)
        framework.begin(model, "test")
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
        framework.synchronise(self.steps.model)
        self.steps.model.stop_predicting = False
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
        watchers = callbacks.watchers(self.steps.mode)
        given = itertools.islice(self.stream.epoch(), skip, None)
        ahead = ReadAhead(given, self.stream.source.may_read_ahead(watchers))
        with contextlib.closing(ahead):
            yield from self._executions(ahead, callbacks, progress, skip)
        self.stream.put_back(ahead.waiting)
        self.steps.end_pass()
        self.stream.end_epoch()

    def _executions(
        self, ahead: ReadAhead, callbacks: Callbacks, progress: Progress, done: int
    ) -> Iterator[Logs]:
        mode, model = self.steps.mode, self.steps.model
        batches = (batch for batch in ahead if batch.arrays)
        stop_flag = _STOP_FLAGS[mode]
        self.steps.drop_stale_programs()
        # Callbacks with batch hooks look on after each execution, as in Keras.
        watched = bool(callbacks.watchers(mode))
        size = self._per_execution if watched else None
        self.steps.one_by_one = size == 1
        on_groups = functools.partial(self._calls_on_groups, ahead)
        calls: Any = self._calls_that_read if self.steps.reads else on_groups
        for first in batches:
            callbacks.on_batch(mode, "begin", done, Logs())
            outputs: list[Any] = []
            with self.steps.weights_kept_on_device(), text_explained(model, self._sample):
                for count, results in calls(itertools.chain([first], batches), size):
                    logs = Logs(outputs=results) if mode == "predict" else as_logs(results[-1])
                    outputs += results if watched and mode == "predict" else []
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

    def _calls_that_read(self, batches: Iterator[Batch], size: int | None) -> _Calls:
        """Run on ``size`` batches or on all. The host takes only the first of each call."""
        left = size or math.inf
        for first in batches:
            started, steps = time.perf_counter(), 0
            most = min(left, self.stream.room + 1)
            if self._loops_in_graph:  # Otherwise each step is reported as it ends.
                most = min(most, max(self._group_size, self._per_execution))
            for ran in self.steps.run_on(first, most):
                self.stream.count_taken(ran.steps - (not steps), ran.last)
                steps += ran.steps
                if ran.steps:
                    yield ran.steps, ran.results
            self._fit_groups_to(steps, started)
            left -= steps
            if not left:
                return

    def _calls_on_groups(
        self, ahead: ReadAhead, batches: Iterator[Batch], size: int | None
    ) -> _Calls:
        """Likewise, on consecutive batches of one shape."""
        for _, same_shape in itertools.groupby(itertools.islice(batches, size), _shape):
            for first in same_shape:
                started, group = time.perf_counter(), [first]
                if self.steps.stacks(first):
                    room = GROUP_BYTES // max(1, sum(array.nbytes for array in first.arrays))
                    more = max(0, min(max(self._group_size, self._per_execution), room) - 1)
                    if ahead.active and not size:  # The step is not to wait for the loader.
                        more = min(more, len(ahead.waiting))
                    group += itertools.islice(same_shape, more)  # noqa: B031 (it reads on)
                result = self.steps.run(group, ahead.beside(size or self._group_size, bool(size)))
                self._fit_groups_to(len(group), started)
                yield len(group), [result]

    def _fit_groups_to(self, steps: int, started: float) -> None:
        fitting = int(GROUP_SECONDS * steps / (time.perf_counter() - started + 1e-9))
        self._group_size = max(1, min(fitting, GROUP_STEPS))


def _steps_for(strategy: Strategy) -> type[Steps]:
    if not runtime.trains_converted_copy(strategy):
        return Steps
    from tfcompat._training.converted import ConvertedSteps

    return ConvertedSteps


def _shape(batch: Batch) -> Any:
    return batch.structure, [(array.dtype, array.shape) for array in batch.arrays]
