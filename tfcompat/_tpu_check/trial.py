"""Trace and compile the training step, and put back all that tracing moves."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from tfcompat._common.mode import Mode
from tfcompat._devices import strategies
from tfcompat._errors import InputError, UnsupportedError
from tfcompat._input.arrays import narrowed
from tfcompat._input.base import Source
from tfcompat._input.batch import Batch
from tfcompat._input.stream import NO_BATCH
from tfcompat._platform import seeds
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Applied
from tfcompat._platform.protocols import Model, Strategy
from tfcompat._platform.runtime_base import FlatFunction, Rehearsal
from tfcompat._platform.tf import nest, tf
from tfcompat._portable import compiled_draws, uncovered
from tfcompat._portable.draws import TracedStep
from tfcompat._portable.optimizers import with_dense_gradients
from tfcompat._steps.replicas.trace import one_trace_at_a_time
from tfcompat._tpu_check import origins, private, problems
from tfcompat._tpu_check.origins import Origin, Origins
from tfcompat._tpu_check.report import Problem
from tfcompat._training.models import strategy_for
from tfcompat._training.steps import ModelStep

UNKNOWN = (
    "whether the model and a batch fit in the TPU's memory",
    "ops whose kernels differ between XLA on the CPU and on a TPU",
    "the rounding of a TPU, which multiplies in bfloat16",
    "batches of other shapes, validation and prediction",
)


def check(model: Model, make_source: Callable[[], Source]) -> tuple[list[Problem], list[str]]:
    """The problems of the model's training step, and what cannot be known."""
    strategy = strategy_for(model, Mode.TRAIN)
    if runtime.is_tpu(strategy) or runtime.spans_workers(strategy):
        raise UnsupportedError(
            "check_tpu runs on this machine's CPU, but the model's variables are elsewhere. Build "
            'a model for the check inside strategy_scope("cpu").'
        )
    strategy = runtime.variable_strategy(strategy)
    with seeds.global_generators_preserved():
        batches = make_source().batches(seeds.Pass((seeds.Use.TRAINING,)))
        batch = next((each for each in batches if each.arrays), None)
    if batch is None:
        raise InputError(NO_BATCH)

    with strategies.scope(strategy), runtime.compiling_functions():
        trial = _Trial(model, strategy)
        trial.build(batch)
        with seeds.global_generators_preserved(), one_trace_at_a_time():
            found = trial.problems(batch)
    unknown = list(UNKNOWN)
    if batch.rows % 8:
        unknown.append(f"the number of cores: {batch.rows} rows do not divide among the usual 8")
    return found, [*unknown, *framework.unchecked_on_tpu]


class _Trial(ModelStep):
    """The step as on one core: compiled whole, for one shape, with dense gradients."""

    def __init__(self, model: Model, strategy: Strategy) -> None:
        super().__init__(model, Mode.TRAIN, strategy, uniform=True)
        self._xla, self.is_eager, self._origins = True, False, Origins()

    def problems(self, batch: Batch) -> list[Problem]:
        batch = Batch(batch.structure, [narrowed(array) for array in batch.arrays])
        if any(array.dtype == object for array in batch.arrays):
            return [problems.problem("string", None, Origin(), "The data holds some.")]
        with private.without_marks(self.model):
            rehearsal = self.until_right(batch, lambda: self._rehearse(batch))
            if not _xla_works():
                found = problems.in_graph(rehearsal, self._origins, None)
                return [*found, problems.problem("unchecked", None, Origin())]
            return problems.in_graph(rehearsal, self._origins, _refusal(rehearsal))

    def _rehearse(self, batch: Batch) -> Rehearsal:
        def step(tensors: Sequence[Any]) -> list[Any]:
            traced_step = TracedStep(self.use, tensors[-1]) if seeds.numbers_steps() else None
            return self.graph(batch, tensors[:-1], traced_step)[1]

        self._origins = Origins()
        with origins.patches.applied(self._origins), compiled_draws.left_stateful():
            return runtime.rehearse(step, [*batch.arrays, np.zeros((), "int32")])

    def _compiled(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        # Its graph is taken apart when it goes.
        self._kept = super()._compiled(lambda data: step(nest.map_structure(_opaque, data)))
        return self._kept

    def can_split(self, batch: Batch) -> bool:
        return False

    def _patches(self) -> Iterator[Applied]:
        yield from super()._patches()
        yield with_dense_gradients()


def _opaque(value: object) -> Any:
    # On the CPU, XLA would compile for the very values of an input that a shape depends on.
    if value is None:
        return None
    with uncovered.unused_draws():
        always = tf.random.uniform([], seed=1) >= 0
    return tf.compat.v1.where(always, value, tf.zeros_like(value))


def _refusal(rehearsal: Rehearsal) -> Exception | None:
    try:
        rehearsal.run()
    except tf.errors.OpError as error:
        return error
    return None


@functools.lru_cache(maxsize=None)
def _xla_works() -> bool:
    """Whether XLA takes a sound step and refuses Python. Builds without it may take both."""

    def compiled(step: Callable[[Any], Any]) -> FlatFunction:
        def function(inputs: Sequence[Any]) -> list[Any]:
            return [runtime.xla(step)(inputs[0])]

        return function

    steps = [lambda x: x + 1, lambda x: tf.compat.v1.py_func(lambda v: v, [x], tf.float32)]
    try:
        sound, faulty = (runtime.rehearse(compiled(s), [np.ones(2, "float32")]) for s in steps)
        return _refusal(sound) is None and _refusal(faulty) is not None
    except (AttributeError, ImportError, ValueError):
        return False
