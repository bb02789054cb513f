"""Compile a model's step for the batches that come, and run it."""

from __future__ import annotations

import contextlib
import enum
import logging
from typing import Any, Callable, ContextManager, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from tfcompat._devices import strategies
from tfcompat._input import composites, rounding, workers
from tfcompat._input.batch import Batch
from tfcompat._input.stream import Stream
from tfcompat._platform import kernels, seeds
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Model, Strategy, Tensor
from tfcompat._platform.runtime_base import FlatFunction, Looping, Reading, Spec, TensorView
from tfcompat._platform.tf import flatten, is_tensor, nest, pack, tf
from tfcompat._portable import defaults, uncovered
from tfcompat._steps import events
from tfcompat._steps.guards.guards import Identity, Reads
from tfcompat._steps.guards.reads import Recorder
from tfcompat._steps.replicas.trace import one_trace_at_a_time
from tfcompat._training import fitting, inputs
from tfcompat._training.models import strategy_for
from tfcompat._training.tracing import Tracer

logger = logging.getLogger("tfcompat")

#: A Dataset's columns are stacked on the host only up to this size.
STACKED_BYTES = 1 << 18


#: Calls a program on its inputs, and may do something else while it runs.
Caller = Callable[[FlatFunction, Sequence[Any]], Any]


def _directly(function: FlatFunction, values: Sequence[Any]) -> Any:
    return function(values)


class _Intake(enum.Enum):
    ONE = enum.auto()
    STACKED = enum.auto()
    #: One batch, and then more from a Dataset's iterator.
    READING = enum.auto()


class Ran(NamedTuple):
    """What one call has done."""

    steps: int
    #: In NumPy: the last step's logs, or each step's outputs.
    results: list[Any]
    #: The batch that ran last.
    last: Batch


class _Program(NamedTuple):
    specs: list[Spec]
    run: Any
    #: As in ``Looping``.
    single: Callable[[], FlatFunction | None]
    #: How it takes its batches.
    intake: _Intake
    structure: Any
    #: Of its outputs.
    forms: list[composites.Form]
    #: The step updates all of the model's metrics.
    complete: bool
    #: The position of each array of inputs that is cast, and its new dtype.
    casts: list[tuple[int, Any]]
    #: It has portable random layers.
    draws: bool
    #: Each replica that runs takes all rows.
    runs_whole: bool
    #: The Python values that it has baked in.
    reads: Reads


class Steps(Tracer):
    """One model's step in one mode. Its methods are called inside the strategy's scope."""

    def __init__(
        self,
        model: Model,
        mode: str,
        strategy: Strategy,
        *,
        uniform: bool,
        many: bool,
        xla: bool = False,
        stream: Stream | None = None,
    ) -> None:
        """``many``: the batches are worth compiling a loop for. They come from ``stream``."""
        super().__init__(model, mode, strategy, uniform=uniform, xla=xla)
        #: Whether ``run`` takes several batches at once.
        self.groups = many and runtime.loops(strategy) and mode != "predict"
        self.groups &= not (self._eager or self._cluster)  # Workers would size groups differently.
        self._source: Any = stream.source if stream else None
        #: Whether ``run_on`` goes on with batches that never leave the graph.
        self.reads = stream is not None and stream.element_spec is not None
        self.reads &= not (self._eager or self._fixed)
        self.groups &= not self.reads
        #: A callback sees each batch, so no call has more than one.
        self.one_by_one = False
        self._elements = repr(stream.element_spec) if stream and self.reads else None
        #: Never in training, where an error in the data would cut an update short.
        self._overlaps = stream is not None and stream.source.prefetches
        self._overlaps &= self.reads and mode != "train"

    def build(self, batch: Batch) -> None:
        """Check the data, and have the model make its weights before any callback looks."""
        inputs.check(self.model, batch, self.mode)
        if not framework.has_own(self.model, f"{self.mode}_step"):
            self._memory.inputs = inputs.describe(batch.parts()[0])
        if seeds.is_portable() and self.mode == "train":
            uncovered.check(self.model)
            defaults.check(self.model)
        unbuilt = not self.model.built or not framework.variables(self.model)
        if unbuilt and not self._eager and not framework.has_own(self.model, f"{self.mode}_step"):
            Steps(self.model, "predict", self._strategy, uniform=self._static, many=False).prepare(
                batch.take(slice(1)) if self.replicas > 1 else batch
            )

    def run(self, batches: Sequence[Batch], call: Caller = _directly) -> Any:
        """Run on batches of one shape. Returns the last one's logs or outputs, in NumPy."""
        listeners = events.listeners()
        if not (listeners and self.mode == "train"):
            return self._run(batches, call)
        for batch in batches:  # The results do not depend on how batches are grouped.
            self.prepare(batch)
            for listener in listeners:
                listener.before_training_step(self.model)
            logs = self._run([batch], _directly)
            values = Batch(batch.structure, [composites.values_of(each) for each in batch.arrays])
            for listener in listeners:
                listener.after_training_step(self.model, values, logs)
        return logs

    def run_on(self, first: Batch, most: float) -> Iterable[Ran]:
        """Run on a Dataset's batch and on those after it, at most so many in all."""
        if most == 1 or (events.listeners() and self.mode == "train"):
            return [Ran(1, [self.run([first])], first)]
        return self._read(first, most)

    def _run(self, batches: Sequence[Batch], call: Caller) -> Any:
        first = batches[0]
        if self._eager:
            return self._run_eagerly(first)
        if self._cluster and self._source.same_on_all_workers:
            x, y, _ = first.parts()  # The targets tell the examples, however x was augmented.
            workers.require_same_batch(self._strategy, flatten(x if y is None else y)[1])
        program = self._program(first)
        if self._cluster and program.runs_whole:
            first = self._source.completed(first)
        single = program.single() if self.one_by_one else None
        if self.reads and not single:
            (ran,) = self._read(first, 1)
            return ran.results[0]
        run = single or program.run
        columns, stacked = first.arrays, program.intake is _Intake.STACKED and not single
        if stacked:
            columns = [_stacked(each) for each in zip(*(batch.arrays for batch in batches))]
        self._check_casts(columns, program.casts)
        self.updates_all_metrics = program.complete
        numbers = self._numbers(len(batches), program.draws)
        arrays = composites.pieces(columns)
        if self._numbered:
            arrays.append(numbers if stacked else numbers[0])
        with kernels.explained():
            values = call(lambda fed: [v.numpy() if is_tensor(v) else v for v in run(fed)], arrays)
        return _results(program, values)

    def _read(self, first: Batch, most: float) -> Iterator[Ran]:
        program, feed = self._program(first), self._source.feed
        self._check_casts(first.arrays, program.casts)
        self.updates_all_metrics = program.complete
        arrays = composites.pieces(first.arrays)
        if self._numbered:
            arrays.append(np.int32(self._count(0, program.draws)))
        with kernels.explained():
            for run in program.run(feed.iterator, most, arrays):
                self._count(run.steps, program.draws)
                last = first
                if run.last:
                    forms = [composites.form_of(column) for column in first.arrays]
                    last = Batch(first.structure, composites.from_pieces(forms, run.last))
                if run.refused:
                    feed.returned.append(last)
                feed.ended = run.ended
                yield Ran(run.steps, [_results(program, each) for each in run.outputs], last)

    def _run_eagerly(self, batch: Batch) -> Any:
        columns = [*batch.arrays, *self._numbers(1, draws=True)[: self._numbered]]
        structure, outputs = self._step(batch, list(map(composites.in_graph, columns)))
        self._check_casts(columns, self._casts)
        forms, arrays = (
            map(composites.form_of, outputs),
            runtime.evaluate(composites.pieces(outputs)),
        )
        return pack(structure, composites.from_pieces(list(forms), arrays))

    def _check_casts(self, columns: Sequence[Any], casts: list[tuple[int, Any]]) -> None:
        for index, dtype in casts:
            rounding.check(composites.values_of(columns[index]), dtype, refuse=self.tpu)

    def drop_stale_programs(self) -> None:
        """Forget this mode's programs whose values have changed, or all if the user has asked."""
        programs, marks = self._memory.programs, self._memory.function_marks
        mark = Identity(framework.step_function_mark(self.model, self.mode) or self.model)
        asked = marks.setdefault(self.mode, mark) != mark
        marks[self.mode] = mark
        for key, program in list(programs.items()):
            if isinstance(program, _Program) and key[0] == self.mode:
                change = f"{self.mode}_function" if asked else program.reads.first_change()
                if change is not None:
                    logger.info("The step is traced again, because %s has changed.", change)
                    del programs[key]

    def _count(self, steps: int, draws: bool) -> int:
        """Count steps: in training the model's own, and else all that draw. Gives the first."""
        if self.mode != "train":
            return seeds.take("inference steps", steps * draws)
        self._memory.steps += steps
        return self._memory.steps - steps

    def _numbers(self, steps: int, draws: bool) -> np.ndarray:
        first = self._count(steps, draws)
        return np.arange(first, first + steps).astype("int32")

    def prepare(self, batch: Batch) -> None:
        """Trace the step now, so that the weights that only it makes exist."""
        if not self._eager:
            self._program(batch)

    def weights_kept_on_device(self) -> ContextManager[None]:
        """The time in which only steps use the weights; no callback looks at them."""
        return contextlib.nullcontext()

    def end_pass(self) -> None:
        """Make sure that no other worker has batches left."""
        if self._cluster:
            workers.require_same_batch(self._strategy, [])

    def stacks(self, batch: Batch) -> bool:
        """Whether ``run`` takes several batches like this one at once."""
        return self.groups and all(map(_is_stackable, batch.arrays))

    def _program(self, batch: Batch) -> _Program:
        kinds = tuple((each.dtype, each.ndim, composites.form_of(each)) for each in batch.arrays)
        fixed = tuple(array.shape for array in batch.arrays) if self._fixed else self._static
        intake = _Intake.STACKED if self.stacks(batch) else _Intake.ONE
        key = (
            self.mode,
            repr(batch.structure),
            kinds,
            fixed,
            self._can_split(batch),
            (self._elements, self._overlaps) if self.reads else intake,
            self._xla,
            seeds.program_key(),
        )
        program: _Program | None = self._memory.programs.get(key)
        shapes = [(a.shape[0] if fixed else None, *a.shape[1:]) for a in batch.arrays]
        if program is not None:  # An axis that has had two sizes is left open from then on.
            known = [spec.shape for spec in program.specs]
            shapes = [
                tuple(size if size == other else None for size, other in zip(*pair))
                for pair in zip(known, shapes)
            ]
            if shapes == known:
                return program
        specs = [
            Spec(tf.as_dtype(array.dtype), shape) for array, shape in zip(batch.arrays, shapes)
        ]
        intake = _Intake.READING if self.reads else intake
        with one_trace_at_a_time():
            program = self._trace_with_floats_if_needed(
                batch, lambda: self._compile(batch, specs, intake)
            )
        self._memory.programs[key] = program
        return program

    def _compile(self, batch: Batch, specs: list[Spec], intake: _Intake) -> _Program:
        forms, traced = [composites.form_of(column) for column in batch.arrays], []
        fed = composites.piece_specs(forms, specs)

        def step(tensors: Sequence[Tensor]) -> list[Any]:
            columns = composites.assembled(forms, specs, tensors)
            structure, outputs = self._step(batch, [*columns, *tensors[len(fed) :]])
            traced.append((structure, [composites.form_of(each) for each in outputs]))
            return composites.pieces(outputs)

        if not framework.has_own(self.model, f"{self.mode}_step"):
            framework.build(self.model, self._example(batch))
        all_specs = [*fed, *[Spec(tf.int32, ())] * self._numbered]
        with Recorder() as recorder:
            recorder.use(self.model)
            if intake is _Intake.READING:
                runs = runtime.compile_reading(step, all_specs, self._reading(batch, forms, specs))
            elif intake is _Intake.STACKED:
                runs = runtime.compile_stacked(step, all_specs)
            else:
                runs = Looping(runtime.compile(step, all_specs))
        draws = bool(self._traced_step and self._traced_step.drew)
        return _Program(
            specs,
            *runs,
            intake,
            *traced[0],
            self.updates_all_metrics,
            self._casts,
            draws,
            self._attempts.manner.whole,
            recorder.finish(),
        )

    def _reading(self, batch: Batch, forms: list[composites.Form], specs: list[Spec]) -> Reading:
        element_spec = self._source.element_spec
        rows = (self.replicas, None) if self._can_split(batch) else (1, self.replicas - 1)

        def read(element: Any) -> tuple[list[Any], Any]:
            columns = flatten(element)[1]
            return composites.pieces(columns), fitting.fits(columns, specs, rows, self._casts)

        given = composites.piece_specs(forms, fitting.loosened(specs, element_spec))
        return Reading(
            element_spec, read, given, all=self.mode == "predict", overlaps=self._overlaps
        )

    def _example(self, batch: Batch) -> Any:
        """One row of ``x``, in the dtypes that the step gets."""

        def cast(column: Any) -> Any:
            values = composites.values_of(column)
            if values.dtype.kind in ("biuf" if self._memory.needs_floats else "f"):
                values = values.astype(inputs.float_type(self.model))
            return composites.as_tensorflows(composites.with_values(column, np.asarray(values)))

        return nest.map_structure(cast, batch.take(slice(1)).parts()[0])


def _results(program: _Program, arrays: Sequence[Any]) -> Any:
    if any(program.forms):
        arrays = composites.from_pieces(program.forms, arrays)
    return pack(program.structure, arrays)


def _is_stackable(column: Any) -> bool:
    """A large tensor is fed as it is, which takes less time than its copy would."""
    if isinstance(column, TensorView):
        return column.nbytes <= STACKED_BYTES
    return isinstance(column, np.ndarray)


def build_from(model: Model, described: Any) -> None:
    """Have a model that has no weights yet make them, for inputs like those described."""
    if not (model.built and framework.variables(model)):
        strategy = strategy_for(model, "predict")
        with strategies.scope(strategy), runtime.compiling_functions():
            batch = Batch.of(inputs.example(described), None, None, "the example")
            Steps(model, "predict", strategy, uniform=False, many=False).build(batch)


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """As ``np.stack``, which spends more on each small array than copying it takes."""
    joined = np.concatenate(arrays) if arrays[1:] else arrays[0]
    return joined.reshape(len(arrays), *arrays[0].shape)
