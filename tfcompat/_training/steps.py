"""Compile a model's step for the batches that come, and run it."""

from __future__ import annotations

import contextlib
import logging
from typing import Any, Callable, ContextManager, Iterator, NamedTuple, Sequence, TypeVar

import numpy as np

from tfcompat import _context, _seeds, _strategies
from tfcompat._adapters import framework, kernels, runtime
from tfcompat._adapters.base import FlatFunction, Spec
from tfcompat._data.batch import Batch
from tfcompat._errors import InputError, TfCompatError, UnsupportedError
from tfcompat._hooks import Hook, installed
from tfcompat._portable import defaults, uncovered
from tfcompat._portable.draws import Moment
from tfcompat._replicas import loss_scale, workers
from tfcompat._replicas.sums import estimate
from tfcompat._replicas.trace import on_replicas
from tfcompat._seeds import Use
from tfcompat._tf import flatten, is_tensor, nest, pack, tf
from tfcompat._training import inputs
from tfcompat._training.models import memory_of, strategy_for

logger = logging.getLogger("tfcompat")
Traced = TypeVar("Traced")


class _Program(NamedTuple):
    specs: list[Spec]
    run: FlatFunction
    structure: Any
    #: The step updates all of the model's metrics.
    complete: bool
    #: On a TPU, the position of each integer array that becomes floats, and their dtype.
    rounding: list[tuple[int, Any]]
    #: It has portable random layers.
    draws: bool


class Steps:
    """One model's step in one mode. Its methods are called inside the strategy's scope."""

    def __init__(
        self, model: Any, mode: str, strategy: Any, *, uniform: bool, many: bool, xla: bool = False
    ) -> None:
        """``uniform``: all batches have one size. ``many``: they are worth compiling a loop for."""
        self.model, self.mode, self._strategy = model, mode, strategy
        self._memory = memory_of(model)
        self.replicas = strategy.num_replicas_in_sync
        # Telling sums from means on replicas needs a batch axis of unknown size.
        self._static = uniform and self.replicas == 1
        self.tpu = runtime.is_tpu(strategy)
        self._cluster = runtime.spans_workers(strategy)
        # A TPU compiles for one shape, and workers exchange tensors of one shape.
        self._fixed = self.tpu or self._cluster
        self._eager = runtime.runs_eagerly(model)
        if self._eager and (self.replicas > 1 or self.tpu):
            raise UnsupportedError(
                "A model cannot run eagerly on several replicas or on a TPU. Debug it on the "
                "CPU, or compile it without run_eagerly."
            )
        # XLA compiles all that a TPU runs. Other replicas cannot meet inside one of its clusters.
        alone = self.replicas == 1 and not (self._eager or self.tpu)
        self._xla = alone and (xla or framework.wants_xla(model))
        if xla and not (self._xla or self.tpu):
            logger.warning("jit_compile has no effect on several replicas, or with run_eagerly.")
        #: Whether ``run`` takes several batches at once.
        self.groups = many and runtime.loops(strategy) and mode != "predict"
        self.groups &= not (self._eager or self._cluster)  # Workers would size groups differently.
        self.updates_all_metrics = False
        self._rounding: list[tuple[int, Any]] = []
        #: In portable mode a step's number is one more input, after the batch's arrays.
        self._numbered = _seeds.is_portable()
        self._moment: Moment | None = None

    def build(self, batch: Batch) -> None:
        """Check the data, and have the model make its weights before any callback looks."""
        inputs.check(self.model, batch, self.mode)
        if not framework.has_own(self.model, f"{self.mode}_step"):
            self._memory.inputs = inputs.described(batch.parts()[0])
        if self._numbered and self.mode == "train":
            uncovered.check(self.model)
            defaults.check(self.model)
        unbuilt = not self.model.built or not framework.variables(self.model)
        if unbuilt and not self._eager and not framework.has_own(self.model, f"{self.mode}_step"):
            Steps(self.model, "predict", self._strategy, uniform=self._static, many=False)._program(
                batch.take(slice(1)) if self.replicas > 1 else batch
            )

    def run(self, batches: Sequence[Batch]) -> Any:
        """Run on batches of one shape. Returns the last one's logs or outputs, in NumPy."""
        first = batches[0]
        if self._eager:
            arrays = [*first.arrays, *self._numbers(1, draws=True)[: self._numbered]]
            structure, outputs = self._step(first, [tf.convert_to_tensor(a) for a in arrays])
            return pack(structure, runtime.evaluate(outputs))
        if self._cluster:  # The targets tell the examples, however x was augmented.
            x, y, _ = first.parts()
            workers.require_same_batch(self._strategy, flatten(x if y is None else y)[1])
        program = self._program(first)
        arrays = first.arrays
        if self.groups:
            columns = zip(*(batch.arrays for batch in batches))
            arrays = [_stacked(each) for each in columns]
        for index, dtype in program.rounding:
            inputs.require_exact(arrays[index], dtype)
        self.updates_all_metrics = program.complete
        numbers = self._numbers(len(batches), program.draws)
        if self._numbered:
            arrays = [*arrays, numbers if self.groups else numbers[0]]
        with kernels.explained():
            values = program.run(arrays)
        return pack(program.structure, [v.numpy() if is_tensor(v) else v for v in values])

    def _numbers(self, count: int, draws: bool) -> np.ndarray:
        """Count the next steps: in training the model's own, and else all that draw."""
        if self.mode == "train":
            first = self._memory.steps
            self._memory.steps += count
        else:
            first = _seeds.take("inference steps", count * draws)
        return np.arange(first, first + count).astype("int32")

    def prepare(self, batch: Batch) -> None:
        """Trace the step now, so that the weights that only it makes exist."""
        if not self._eager:
            self._program(batch)

    def resident(self) -> ContextManager[None]:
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
            _seeds.generation(),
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
        program = self._memory.programs[key] = self._widening(
            batch, lambda: self._compile(batch, specs)
        )
        return program

    def _widening(self, batch: Batch, trace: Callable[[], Traced]) -> Traced:
        """Integer inputs stay as they are if the model can take them, and become floats if not."""
        x = nest.flatten(batch.parts()[0])
        narrow = any(inputs.is_narrow(tf.as_dtype(array.dtype)) for array in x if array is not None)
        if narrow and not self._memory.widen:
            try:
                with framework.attempt(self.model):
                    return trace()
            except TfCompatError:
                raise
            except Exception:
                self._memory.widen = True
                try:
                    return trace()
                except Exception:
                    self._memory.widen = False
                    raise
        return trace()

    def _compile(self, batch: Batch, specs: list[Spec]) -> _Program:
        structures = []

        def step(tensors: Sequence[Any]) -> list[Any]:
            structure, outputs = self._step(batch, tensors)
            structures.append(structure)
            return outputs

        if not framework.has_own(self.model, f"{self.mode}_step"):
            framework.build(self.model, self._example(batch))
        number = [Spec(tf.int32, ())] if self._numbered else []
        run = runtime.compile(step, [*specs, *number], loop=self.groups)
        draws = bool(self._moment and self._moment.drew)
        return _Program(specs, run, structures[0], self.updates_all_metrics, self._rounding, draws)

    def _example(self, batch: Batch) -> Any:
        """One row of ``x``, in the dtypes that the step gets."""

        def cast(array: Any) -> Any:
            widen = array.dtype.kind in ("biuf" if self._memory.widen else "f")
            return array.astype(inputs.float_type(self.model)) if widen else array

        return nest.map_structure(cast, batch.take(slice(1)).parts()[0])

    def _step(self, batch: Batch, tensors: Sequence[Any]) -> tuple[Any, list[Any]]:
        if self._numbered:
            *tensors, number = tensors
            self._moment = Moment(Use.TRAINING if self.mode == "train" else Use.INFERENCE, number)
        data = inputs.conform(self.model, batch.parts(tensors), self.mode, self._memory.widen)
        structure, columns = flatten(data)
        if self.tpu:
            self._rounding = inputs.made_floats(tensors, columns)
        with installed(self._hooks()):
            results = on_replicas(
                self._strategy,
                lambda rows, _: self._replica_step(pack(structure, self._open(rows))),
                columns,
                too_few_rows=self._too_few(batch),
                as_one_device=True,
                moment=self._moment,
            )
        return results.reduced("concat" if self.mode == "predict" else "mean")

    def _too_few(self, batch: Batch) -> bool:
        return bool(batch.rows < self.replicas)

    def _compiled(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def traced_anew(data: Any) -> Any:
            replica = _context.current()
            if replica and replica.draws:  # A step that makes variables is traced twice.
                replica.draws.restart()
            return step(data)

        return runtime.xla(traced_anew) if self._xla else step

    def _hooks(self) -> Iterator[Hook]:
        yield from framework.step_hooks(self.model, self.mode)
        if self._xla:
            yield from framework.xla_hooks()
        if self.mode == "train":
            yield from loss_scale.step_hooks(self.model)

    def _open(self, rows: Sequence[Any]) -> Sequence[Any]:
        """Hide a fixed batch size from the graph. A TPU's compiler still knows it."""
        if not self._fixed or self.replicas == 1:
            return rows
        return [tf.compat.v1.placeholder_with_default(v, [None, *v.shape[1:]]) for v in rows]

    def _replica_step(self, data: Any) -> Any:
        model, replica = self.model, _context.current()
        assert replica is not None
        step = self._compiled(framework.step(model, self.mode))
        if self.mode == "predict":
            return step(data)
        try:
            logs = step(data)
        except (TypeError, ValueError) as error:
            own = any(framework.has_own(model, m) for m in (f"{self.mode}_step", "compute_loss"))
            if not (model.loss or own or model.losses):
                raise InputError("The model has no loss. Pass one to model.compile.") from error
            raise
        if not isinstance(logs, dict):
            raise InputError(
                f"{self.mode}_step returned a {type(logs).__name__}. Return a dict of logs."
            )
        framework.count_step(model, self.mode)
        updated = set(map(id, replica.metrics))
        self.updates_all_metrics = all(id(metric) in updated for metric in framework.metrics(model))
        logs = _flat(logs)
        if replica.averages:
            logs = {k: estimate(v, replica.share) if is_tensor(v) else v for k, v in logs.items()}
        return logs


def build_from(model: Any, described: Any) -> None:
    """Have a model that has no weights yet make them, for inputs like those described."""
    if not (model.built and framework.variables(model)):
        strategy = strategy_for(model, "predict")
        with _strategies.scope(strategy):
            batch = Batch.of(inputs.example(described), None, None, "the example")
            Steps(model, "predict", strategy, uniform=False, many=False).build(batch)


def _stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """As ``np.stack``, which spends more on each small array than copying it takes."""
    joined = np.concatenate(arrays) if arrays[1:] else arrays[0]
    return joined.reshape(len(arrays), *arrays[0].shape)


def _flat(logs: dict[str, Any]) -> dict[str, Any]:
    """Keras 3 holds the compiled metrics in one metric, whose result is a dict."""
    flat = {}
    for name, value in logs.items():
        flat.update(_flat(value) if isinstance(value, dict) else {name: value})
    return flat
