"""Feed a step with batches that pass through Python."""

from __future__ import annotations

import contextlib
import functools
import itertools
import time
from typing import Any, Callable, ContextManager, Iterator, List, Sequence, Tuple

import numpy as np

from tfcompat._common.mode import Mode
from tfcompat._input import composites
from tfcompat._input.ahead import ReadAhead
from tfcompat._input.batch import Batch
from tfcompat._input.stream import Stream
from tfcompat._platform import kernels, seeds, tpu_hosts
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.runtime_base import FlatFunction, Prefetch, TensorView
from tfcompat._platform.tf import is_tensor, pack
from tfcompat._portable.draws import TracedStep
from tfcompat._steps import events
from tfcompat._steps.program import Compiler
from tfcompat._training.steps import ModelStep, Traced

# A group of batches runs in one call. These bounds keep the bar and Ctrl-C responsive, and the
# memory small.
GROUP_STEPS = 256
GROUP_SECONDS = 0.1
GROUP_BYTES = 16 << 20
#: A call that crosses the network may take so many times as long, since it costs more.
NETWORK_FACTOR = 10
#: A Dataset's columns are stacked on the host only up to this size.
STACKED_BYTES = 1 << 18

#: Calls a program on its inputs, and may do something else while it runs.
Caller = Callable[[FlatFunction, Sequence[Any]], Any]
#: For each call, its number of steps, and in NumPy the last step's logs or each step's outputs.
Calls = Iterator[Tuple[int, List[Any]]]


def directly(function: FlatFunction, values: Sequence[Any]) -> Any:
    """Call a program, and do nothing else meanwhile."""
    return function(values)


class Feeder:
    """Runs one batch in each call of a program. It is the base of all other ways."""

    #: Its batches stay in the graph, so all that is done to them must be done there.
    reads_in_graph = False
    #: A group is cut short rather than have the step wait for a loader.
    _takes_what_is_loaded = True

    def __init__(self, step: ModelStep, stream: Stream) -> None:
        self.step, self.stream = step, stream
        self.steps_per_execution = framework.steps_per_execution(step.model)
        #: The number of steps that fill the time of one call.
        self._group_size = 1
        #: A callback sees each batch, so a loop around the step would only cost time.
        self._one_by_one = False
        is_far = runtime.spans_workers(step.strategy) or tpu_hosts.master_of(step.strategy)
        self._group_seconds = GROUP_SECONDS * (NETWORK_FACTOR if is_far else 1)

    def build(self, batch: Batch) -> None:
        """Check the data, and have the model make its weights."""
        self.step.build(batch)

    def prepare(self, batch: Batch) -> None:
        """Trace the step now, so that the weights that only it makes exist."""
        self._traced_for(batch)

    def execution(self) -> ContextManager[None]:
        """Enter the time in which only steps use the weights, and no callback looks at them."""
        return contextlib.nullcontext()

    def calls(self, batches: Iterator[Batch], size: int | None, ahead: ReadAhead) -> Calls:
        """Run on ``size`` batches, or on all."""
        self._one_by_one = size == 1
        for _, same_shape in itertools.groupby(itertools.islice(batches, size), _shape):
            for first in same_shape:
                started, more = time.perf_counter(), self._room_beside(first)
                if ahead.active and not size and self._takes_what_is_loaded:
                    more = min(more, len(ahead.waiting))
                group = [first, *itertools.islice(same_shape, more)]  # noqa: B031 (it reads on)
                result = self.run(group, ahead.beside(size or self._group_size, bool(size)))
                self._time_groups_by(len(group), started)
                yield len(group), [result]

    def run(self, batches: Sequence[Batch], call: Caller = directly) -> Any:
        """Run on batches of one shape. Returns the last one's logs or outputs, in NumPy."""
        if not self._is_observed():
            return self._run(batches, call)
        for batch in batches:
            self.prepare(batch)
            for observer in events.listeners():
                observer.before_training_step(self.step.model)
            logs = self._run([batch], directly)
            columns = map(composites.values_of, batch.arrays)
            values = Batch(batch.structure, list(map(np.asanyarray, columns)))
            for observer in events.listeners():
                observer.after_training_step(self.step.model, values, logs)
        return logs

    def end_pass(self) -> None:
        """Finish a pass over the data."""

    def _is_observed(self) -> bool:
        return self.step.mode is Mode.TRAIN and bool(events.listeners())

    def _traced_for(self, batch: Batch) -> Traced:
        return self.step.traced_for(batch)

    def _room_beside(self, batch: Batch) -> int:
        """Count the batches like this one that may join it in one call."""
        return 0

    def _run(self, batches: Sequence[Batch], call: Caller) -> Any:
        traced = self._traced_for(batches[0])
        return self._call(traced, traced.program.run, batches[0].arrays, call)

    def _call(
        self,
        traced: Traced,
        run: FlatFunction,
        columns: Sequence[Any],
        call: Caller,
        stacked: int = 0,
    ) -> Any:
        """Call a program on one batch, or on so many that are ``stacked``."""
        self.step.admit(traced, columns)
        first = self.step.count(stacked or 1, traced.program.draws)
        number = np.arange(first, first + stacked, dtype="int32") if stacked else np.int32(first)
        with kernels.explained():
            values = call(
                lambda fed: [each.numpy() if is_tensor(each) else each for each in run(fed)],
                traced.program.inputs(columns, number),
            )
        return traced.program.result(values)

    def _time_groups_by(self, steps: int, started: float) -> None:
        fitting = int(self._group_seconds * steps / (time.perf_counter() - started + 1e-9))
        self._resize_groups(max(1, min(fitting, GROUP_STEPS)))

    def _resize_groups(self, size: int) -> None:
        self._group_size = size


class StackingFeeder(Feeder):
    """Stacks consecutive batches of one shape, and loops over them inside the graph."""

    def _traced_for(self, batch: Batch) -> Traced:
        if not all(map(_is_stackable, batch.arrays)):
            return super()._traced_for(batch)
        return self._traced_for_stacks(batch)

    def _traced_for_stacks(self, batch: Batch) -> Traced:
        def compiler(_: object, prefetch: Prefetch | None) -> Compiler:
            return functools.partial(runtime.compile_stacked, prefetch=prefetch)

        return self.step.traced_for(batch, "stacked", compiler)

    def _room_beside(self, batch: Batch) -> int:
        if not all(map(_is_stackable, batch.arrays)):
            return 0
        return self._stack_height(batch) - 1

    def _stack_height(self, batch: Batch) -> int:
        room = GROUP_BYTES // max(1, sum(array.nbytes for array in batch.arrays))
        return max(1, min(max(self._group_size, self.steps_per_execution), room))

    def _run(self, batches: Sequence[Batch], call: Caller) -> Any:
        if not all(map(_is_stackable, batches[0].arrays)):
            return super()._run(batches, call)
        traced = self._traced_for(batches[0])
        single = self._one_by_one and traced.program.single()
        if single:
            return self._call(traced, single, batches[0].arrays, call)
        columns = [_stacked(each) for each in zip(*(batch.arrays for batch in batches))]
        return self._call(traced, traced.program.run, columns, call, len(batches))


class EagerFeeder(Feeder):
    """Runs the step as plain Python, for debugging."""

    def prepare(self, batch: Batch) -> None:
        """Do nothing, since nothing is traced."""

    def _run(self, batches: Sequence[Batch], call: Caller) -> Any:
        (batch,), step = batches, self.step
        number = composites.in_graph(np.int32(step.count(1, draws=True)))
        traced_step = TracedStep(step.use, number) if seeds.numbers_steps() else None
        tensors = list(map(composites.in_graph, batch.arrays))
        structure, outputs = step.graph(batch, tensors, traced_step)
        step.check_casts(batch.arrays, step.casts)
        arrays = runtime.evaluate(composites.pieces(outputs))
        return pack(
            structure, composites.from_pieces(list(map(composites.form_of, outputs)), arrays)
        )


def _shape(batch: Batch) -> object:
    return batch.structure, [(array.dtype, array.shape) for array in batch.arrays]


def _is_stackable(column: object) -> bool:
    # A large tensor is fed as it is, which takes less time than its copy would.
    if isinstance(column, TensorView):
        return column.nbytes <= STACKED_BYTES
    return isinstance(column, np.ndarray)


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """As ``np.stack``, which spends more on each small array than copying it takes."""
    joined = np.concatenate(arrays) if arrays[1:] else arrays[0]
    return joined.reshape(len(arrays), *arrays[0].shape)
