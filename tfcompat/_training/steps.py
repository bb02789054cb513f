"""Find or trace the program of a model's step for the batches that come."""

from __future__ import annotations

import functools
from typing import Any, Callable, Hashable, NamedTuple, Sequence

import numpy as np

from tfcompat._common.mode import Mode
from tfcompat._devices import strategies
from tfcompat._input import composites, rounding
from tfcompat._input.batch import Batch
from tfcompat._platform import seeds
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Model
from tfcompat._platform.runtime_base import ArraySpec, Prefetch
from tfcompat._platform.tf import nest, tf
from tfcompat._portable import defaults, uncovered
from tfcompat._steps.guards.guards import Identity
from tfcompat._steps.program import Compiler, Program, one_step
from tfcompat._steps.replicas.rows import batch_norm
from tfcompat._steps.replicas.trace import one_trace_at_a_time
from tfcompat._training import inputs
from tfcompat._training.models import strategy_for
from tfcompat._training.tracing import Tracer


class Traced(NamedTuple):
    """A program, and what its trace has shown of the model's step."""

    program: Program
    updates_all_metrics: bool
    #: The position of each array of inputs that is cast, and its new dtype.
    casts: list[tuple[int, Any]]
    #: Each replica that runs takes all rows.
    runs_whole: bool


class ModelStep(Tracer):
    """One model's step in one mode. Its methods are called inside the strategy's scope."""

    def build(self, batch: Batch) -> None:
        """Check the data, and have the model make its weights before any callback looks."""
        inputs.check(self.model, batch, self.mode)
        is_own = framework.has_own(self.model, self.mode.step_method)
        if not is_own:
            self.memory.inputs = inputs.describe(batch.parts()[0])
        if seeds.is_portable() and self.mode is Mode.TRAIN:
            uncovered.check(self.model)
            defaults.check(self.model)
        unbuilt = not self.model.built or not framework.variables(self.model)
        if unbuilt and not (self.is_eager or is_own):
            predicting = ModelStep(self.model, Mode.PREDICT, self.strategy, uniform=self._static)
            predicting.traced_for(batch.take(slice(1)) if self.replicas > 1 else batch)

    def traced_for(
        self,
        batch: Batch,
        loop: Hashable = None,
        compiler: Callable[[list[ArraySpec], Prefetch | None], Compiler] = lambda *_: one_step,
    ) -> Traced:
        """Give a program that takes this batch.

        ``compiler`` gets the specs of the columns and the way to prefetch them, and ``loop`` names
        what it puts around the step.
        """
        forms = [composites.form_of(column) for column in batch.arrays]
        kinds = tuple((each.dtype, each.ndim, form) for each, form in zip(batch.arrays, forms))
        fixed = tuple(a.shape for a in batch.arrays) if self.has_fixed_shapes else self._static
        layout = repr(batch.structure), kinds, fixed, self.can_split(batch)
        xla = self._xla or self._xla_in_parts
        settings = xla, batch_norm.setting_for(self.strategy), seeds.program_key()
        key = self.mode, layout, loop, settings, self.class_weights and self.class_weights.layout
        traced: Traced | None = self.memory.programs.unchecked(key)
        shapes = [(a.shape[0] if fixed else None, *a.shape[1:]) for a in batch.arrays]
        if traced is not None:  # An axis that has had two sizes is left open from then on.
            known = [spec.shape for spec in traced.program.specs]
            shapes = [
                tuple(size if size == other else None for size, other in zip(*pair))
                for pair in zip(known, shapes)
            ]
            if shapes == known:
                return traced
        specs = [ArraySpec(tf.as_dtype(a.dtype), shape) for a, shape in zip(batch.arrays, shapes)]

        def trace() -> Traced:
            if not framework.has_own(self.model, self.mode.step_method):
                framework.build(self.model, self._example(batch))
            body = functools.partial(self.graph, batch)
            program = Program(
                body, forms, specs, self.use, compiler(specs, self.prefetch_for(batch))
            )
            whole = self._attempts.manner.whole
            return Traced(program, self.updates_all_metrics, self.casts, whole)

        with one_trace_at_a_time():
            return self.memory.programs.replace(
                key, self.model, lambda: self.until_right(batch, trace)
            )

    def admit(self, traced: Traced, columns: Sequence[Any]) -> None:
        """Check the columns that a program is about to get."""
        self.check_casts(columns, traced.casts)
        self.updates_all_metrics = traced.updates_all_metrics

    def check_casts(self, columns: Sequence[Any], casts: list[tuple[int, Any]]) -> None:
        """Warn of values that a cast would round, or on a TPU refuse them."""
        for index, dtype in casts:
            rounding.check(composites.values_of(columns[index]), dtype, refuse=self.tpu)

    def forget_stale_programs(self) -> None:
        """Forget this mode's programs whose values have changed, or all if the user has asked."""
        programs, marks = self.memory.programs, self.memory.function_marks
        mark = Identity(framework.step_function_mark(self.model, self.mode) or self.model)
        is_asked = marks.setdefault(self.mode, mark) != mark
        marks[self.mode] = mark
        (programs.forget if is_asked else programs.forget_stale)(lambda key: key[0] is self.mode)

    def count(self, steps: int, draws: bool) -> int:
        """Count steps: in training the model's own, and else all that draw. Gives the first."""
        if self.mode is not Mode.TRAIN:
            return seeds.take("inference steps", steps * draws)
        self.memory.steps += steps
        return self.memory.steps - steps

    def _example(self, batch: Batch) -> Any:
        """One row of ``x``, in the dtypes that the step gets."""

        def cast(column: object) -> Any:
            values = np.asarray(composites.values_of(column))
            if values.dtype.kind in ("biuf" if self.memory.needs_floats else "f"):
                values = values.astype(inputs.float_type(self.model))
            return composites.as_tensorflows(composites.with_values(column, values))

        return nest.map_structure(cast, batch.take(slice(1)).parts()[0])


def build_from(model: Model, described: object) -> None:
    """Have a model that has no weights yet make them, for inputs like those described."""
    if not (model.built and framework.variables(model)):
        strategy = strategy_for(model, Mode.PREDICT)
        with strategies.scope(strategy), runtime.compiling_functions():
            batch = Batch.of(inputs.example(described), None, None, "the example")
            ModelStep(model, Mode.PREDICT, strategy, uniform=False).build(batch)
