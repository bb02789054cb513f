"""Compile a model's step for the batches that come, and run it."""

from __future__ import annotations

import contextlib
import logging
from typing import Any, ContextManager, NamedTuple, Sequence

import numpy as np

from tfcompat._backend import kernels, seeds
from tfcompat._backend.generations import framework, runtime
from tfcompat._backend.protocols import Model, Strategy, Tensor
from tfcompat._backend.runtime_base import FlatFunction, Spec
from tfcompat._backend.tf import flatten, is_tensor, nest, pack, tf
from tfcompat._devices import strategies
from tfcompat._engine import events
from tfcompat._engine.baked_values.fingerprint import Identity
from tfcompat._engine.baked_values.reads import Reads, Recorder
from tfcompat._engine.input import rounding
from tfcompat._engine.input.batch import Batch
from tfcompat._engine.portable import defaults, uncovered
from tfcompat._engine.replicas import workers
from tfcompat._engine.replicas.trace import one_trace_at_a_time
from tfcompat._engine.training import inputs
from tfcompat._engine.training.models import strategy_for
from tfcompat._engine.training.tracing import Tracer

logger = logging.getLogger("tfcompat")


class _Program(NamedTuple):
    specs: list[Spec]
    run: FlatFunction
    structure: Any
    #: The step updates all of the model's metrics.
    complete: bool
    #: The position of each array of inputs that is cast, and its new dtype.
    casts: list[tuple[int, Any]]
    #: It has portable random layers.
    draws: bool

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
    ) -> None:
        """``many``: the batches are worth compiling a loop for."""
        super().__init__(model, mode, strategy, uniform=uniform, xla=xla)
        #: Whether ``run`` takes several batches at once.
        self.groups = many and runtime.loops(strategy) and mode != "predict"
        self.groups &= not (self._eager or self._cluster)  # Workers would size groups differently.

    def build(self, batch: Batch) -> None:
        """Check the data, and have the model make its weights before any callback looks."""
        inputs.check(self.model, batch, self.mode)
        if not framework.has_own(self.model, f"{self.mode}_step"):
            self._memory.inputs = inputs.describe(batch.parts()[0])
        if self._numbered and self.mode == "train":
            uncovered.check(self.model)
            defaults.check(self.model)
        unbuilt = not self.model.built or not framework.variables(self.model)
        if unbuilt and not self._eager and not framework.has_own(self.model, f"{self.mode}_step"):
            Steps(self.model, "predict", self._strategy, uniform=self._static, many=False).prepare(
                batch.take(slice(1)) if self.replicas > 1 else batch
            )

    def run(self, batches: Sequence[Batch]) -> Any:
        """Run on batches of one shape. Returns the last one's logs or outputs, in NumPy."""
        listeners = events.listeners()
        if not (listeners and self.mode == "train"):
            return self._run(batches)
        for batch in batches:  # The results do not depend on how batches are grouped.
            self.prepare(batch)
            for listener in listeners:
                listener.before_training_step(self.model)
            logs = self._run([batch])
            for listener in listeners:
                listener.after_training_step(self.model, batch, logs)
        return logs

    def _run(self, batches: Sequence[Batch]) -> Any:
        first = batches[0]
        if self._eager:
            arrays = [*first.arrays, *self._numbers(1, draws=True)[: self._numbered]]
            structure, outputs = self._step(first, [tf.convert_to_tensor(a) for a in arrays])
            self._check_casts(arrays, self._casts)
            return pack(structure, runtime.evaluate(outputs))
        if self._cluster:  # The targets tell the examples, however x was augmented.
            x, y, _ = first.parts()
            workers.require_same_batch(self._strategy, flatten(x if y is None else y)[1])
        program = self._program(first)
        arrays = first.arrays
        if self.groups:
            columns = zip(*(batch.arrays for batch in batches))
            arrays = [_stacked(each) for each in columns]
        self._check_casts(arrays, program.casts)
        self.updates_all_metrics = program.complete
        numbers = self._numbers(len(batches), program.draws)
        if self._numbered:
            arrays = [*arrays, numbers if self.groups else numbers[0]]
        with kernels.explained():
            values = program.run(arrays)
        return pack(program.structure, [v.numpy() if is_tensor(v) else v for v in values])

    def _check_casts(self, arrays: Sequence[np.ndarray], casts: list[tuple[int, Any]]) -> None:
        for index, dtype in casts:
            rounding.check(arrays[index], dtype, refuse=self.tpu)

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

    def _numbers(self, count: int, draws: bool) -> np.ndarray:
        """Count the next steps: in training the model's own, and else all that draw."""
        if self.mode == "train":
            first = self._memory.steps
            self._memory.steps += count
        else:
            first = seeds.take("inference steps", count * draws)
        return np.arange(first, first + count).astype("int32")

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

    def _program(self, batch: Batch) -> _Program:
        kinds = tuple((array.dtype, array.ndim) for array in batch.arrays)
        fixed = tuple(array.shape for array in batch.arrays) if self._fixed else self._static
        key = (
            self.mode,
            repr(batch.structure),
            kinds,
            fixed,
            self._too_few(batch),
            self.groups,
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
        with one_trace_at_a_time():
            program = self._trace_with_floats_if_needed(batch, lambda: self._compile(batch, specs))
        self._memory.programs[key] = program
        return program

    def _compile(self, batch: Batch, specs: list[Spec]) -> _Program:
        structures = []

        def step(tensors: Sequence[Tensor]) -> list[Any]:
            structure, outputs = self._step(batch, tensors)
            structures.append(structure)
            return outputs

        if not framework.has_own(self.model, f"{self.mode}_step"):
            framework.build(self.model, self._example(batch))
        number = [Spec(tf.int32, ())] if self._numbered else []
        with Recorder() as recorder:
            recorder.reach((), self.model)
            run = runtime.compile(step, [*specs, *number], loop=self.groups)
        draws = bool(self._traced_step and self._traced_step.drew)
        return _Program(
            specs,
            run,
            structures[0],
            self.updates_all_metrics,
            self._casts,
            draws,
            recorder.finish(),
        )

    def _example(self, batch: Batch) -> Any:
        """One row of ``x``, in the dtypes that the step gets."""

        def cast(array: Any) -> Any:
            as_floats = array.dtype.kind in ("biuf" if self._memory.needs_floats else "f")
            return array.astype(inputs.float_type(self.model)) if as_floats else array

        return nest.map_structure(cast, batch.take(slice(1)).parts()[0])


def build_from(model: Model, described: Any) -> None:
    """Have a model that has no weights yet make them, for inputs like those described."""
    if not (model.built and framework.variables(model)):
        strategy = strategy_for(model, "predict")
        with strategies.scope(strategy):
            batch = Batch.of(inputs.example(described), None, None, "the example")
            Steps(model, "predict", strategy, uniform=False, many=False).build(batch)


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """As ``np.stack``, which spends more on each small array than copying it takes."""
    joined = np.concatenate(arrays) if arrays[1:] else arrays[0]
    return joined.reshape(len(arrays), *arrays[0].shape)
