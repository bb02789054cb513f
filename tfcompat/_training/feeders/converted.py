"""Feed the converted copy of a model, which is how 1.13 uses a TPU. The host keeps the logs.

The conversion itself is in ``_platform/tf1``.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Hashable, Iterator, Sequence

import numpy as np

from tfcompat._common.mode import Mode
from tfcompat._errors import InputError
from tfcompat._input import composites, rounding
from tfcompat._input.batch import Batch
from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.runtime_base import ArraySpec, Feature
from tfcompat._platform.seeds import Use
from tfcompat._platform.tf import flatten, nest, pack, tf
from tfcompat._steps.program import Program
from tfcompat._steps.replicas.trace import Manner, on_replicas, one_trace_at_a_time
from tfcompat._training import inputs
from tfcompat._training.feeders.host import Caller, Feeder


class ConvertedFeeder(Feeder):
    """Has the strategy convert the model once for each ``compile``."""

    def build(self, batch: Batch) -> None:
        step, (_, y, weight) = self.step, batch.parts()
        strategy: Any = step.strategy
        strategy.require_convertible(step.model, step.mode, y, weight, framework)
        inputs.check(step.model, batch, step.mode)
        self._copy = self._kept("copy", lambda: strategy.convert(step.model, framework))
        if step.mode is Mode.TRAIN:
            step.memory.checkpoint_obstacle = runtime.obstacle(Feature.CHECKPOINTS, strategy)

    def prepare(self, batch: Batch) -> None:
        """The copy is traced when it first runs."""

    @contextlib.contextmanager
    def execution(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._copy.return_weights(self.step.model)

    def _run(self, batches: Sequence[Batch], call: Caller) -> Any:
        (batch,), model, mode, cores = batches, self.step.model, self.step.mode, self.step.replicas
        # If the rows do not divide among the cores, each core gets them all.
        copies = cores if batch.rows % cores else 1
        x, y, _ = inputs.in_order(model, *batch.take([*range(batch.rows)] * copies).parts())
        y = y if mode is Mode.TRAIN else None
        dtypes = [tensor.dtype for tensor in (*model.inputs, *model.outputs)]
        for array, dtype in zip(flatten((x, y))[1], dtypes):
            if array.dtype.kind in "OUS":
                raise InputError("A TPU cannot take strings. Turn them into numbers first.")
            if array.dtype.kind in "iu" and dtype.is_floating:
                rounding.check(array, dtype, refuse=True)
        outputs, penalty = self._copy.run(model, x, y, repeated=copies > 1)
        outputs = [output[: batch.rows] for output in outputs]
        y_pred = outputs if outputs[1:] else outputs[0]
        return y_pred if mode is Mode.PREDICT else self._logs(batch, y_pred, penalty)

    def _logs(self, batch: Batch, y_pred: object, penalty: float) -> Any:
        _, y, weight = inputs.in_order(self.step.model, *batch.parts())
        structure, arrays = flatten((y, y_pred, weight, np.float32(penalty)))
        specs = [ArraySpec(tf.as_dtype(array.dtype), (None,) * array.ndim) for array in arrays]
        for index, output in enumerate(nest.flatten(y_pred), len(flatten(y)[1])):
            specs[index] = ArraySpec(specs[index].dtype, (None, *output.shape[1:]))

        def score(_: object, values: Sequence[Any]) -> Any:
            y, y_pred, weight, penalty = pack(structure, values)
            self.step.model.compiled_loss(y, y_pred, weight, [penalty])
            self.step.model.compiled_metrics.update_state(y, y_pred, weight)
            replica = replica_context.current()
            assert replica is not None
            return {metric.name: metric.result() for metric in replica.metrics}

        def on_host(tensors: Sequence[Tensor], _: object) -> tuple[Any, list[Any]]:
            return on_replicas(runtime.default_strategy(), score, [], tensors, Manner()).reduced(
                "sum"
            )

        forms = [composites.DENSE] * len(specs)
        key = repr(structure), tuple(specs)
        program = self._kept(key, lambda: Program(on_host, forms, specs, Use.INFERENCE))
        return program.result(program.run(program.inputs(arrays, np.int32(0))))

    def _kept(self, key: Hashable, make: Callable[[], object]) -> Any:
        programs, key = self.step.memory.programs, (ConvertedFeeder, key)
        with one_trace_at_a_time():
            return programs.unchecked(key) or programs.replace(key, self.step.model, make)
