"""The steps of a model on a 1.13 TPU: its converted copy computes, and the host keeps the logs."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Sequence

import numpy as np

from tfcompat._errors import InputError, UnsupportedError
from tfcompat._input import rounding
from tfcompat._input.batch import Batch
from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import ConvertedCopy, Model, Strategy, Tensor
from tfcompat._platform.runtime_base import Spec
from tfcompat._platform.tf import flatten, nest, pack, tf
from tfcompat._steps.replicas.trace import Manner, on_replicas, one_trace_at_a_time
from tfcompat._training import inputs
from tfcompat._training.steps import Steps


class ConvertedSteps(Steps):
    """Converts the model once for each ``compile``."""

    def __init__(
        self, model: Model, mode: str, strategy: Strategy, *, uniform: bool, **_: Any
    ) -> None:
        super().__init__(model, mode, strategy, uniform=uniform, many=False)
        self.tpu = True

    def build(self, batch: Batch) -> None:
        obstacle = next(self._obstacles(batch), None)
        if obstacle is not None:
            raise UnsupportedError(
                f"On a TPU, TensorFlow 1.13 can only run a converted copy of the model, which "
                f"cannot have {obstacle}. Do without, or upgrade to 1.14 or newer."
            )
        inputs.check(self.model, batch, self.mode)
        if ConvertedCopy not in self._memory.programs:
            self._memory.programs[ConvertedCopy] = framework.converted_copy(
                self.model, self._strategy
            )
        self._memory.converted |= self.mode == "train"
        self._converted: ConvertedCopy = self._memory.programs[ConvertedCopy]

    def _obstacles(self, batch: Batch) -> Iterator[str]:
        """What conversion would fail on or, worse, leave out."""
        yield from framework.conversion_obstacles(self.model, self._strategy, self.mode)
        if self.mode == "train" and batch.parts()[2] is not None:
            yield "sample_weight or class_weight in training"
        if self.mode == "train" and batch.parts()[1] is None:
            yield "training without targets"

    @contextlib.contextmanager
    def weights_kept_on_device(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._converted.return_weights(self.model)

    def run(self, batches: Sequence[Batch], call: object = None) -> Any:
        (batch,) = batches
        # If the rows do not divide among the cores, each core gets them all.
        copies = self.replicas if batch.rows % self.replicas else 1
        x, y, _ = inputs.in_order(self.model, *batch.take([*range(batch.rows)] * copies).parts())
        y = y if self.mode == "train" else None
        dtypes = [tensor.dtype for tensor in (*self.model.inputs, *self.model.outputs)]
        for array, dtype in zip(flatten((x, y))[1], dtypes):
            if array.dtype.kind in "OUS":
                raise InputError("A TPU cannot take strings. Turn them into numbers first.")
            if array.dtype.kind in "iu" and dtype.is_floating:
                rounding.check(array, dtype, refuse=True)
        outputs, penalty = self._converted.run(self.model, x, y)
        outputs = [output[: batch.rows] for output in outputs]
        y_pred = outputs if outputs[1:] else outputs[0]
        return y_pred if self.mode == "predict" else self._logs(batch, y_pred, penalty)

    def _logs(self, batch: Batch, y_pred: Any, penalty: float) -> Any:
        _, y, weight = inputs.in_order(self.model, *batch.parts())
        structure, arrays = flatten((y, y_pred, weight, np.float32(penalty)))
        specs = [Spec(tf.as_dtype(array.dtype), (None,) * array.ndim) for array in arrays]
        for index, output in enumerate(nest.flatten(y_pred), len(flatten(y)[1])):
            specs[index] = Spec(specs[index].dtype, (None, *output.shape[1:]))
        key = (repr(structure), tuple(specs))
        if key not in self._memory.programs:
            with one_trace_at_a_time():
                self._memory.programs[key] = self._compile_logs(structure, specs)
        names, run = self._memory.programs[key]
        return pack(names, run(arrays))

    def _compile_logs(self, structure: Any, specs: list[Spec]) -> tuple[Any, Any]:
        model, names = self.model, []

        def score(_: object, values: Sequence[Any]) -> Any:
            y, y_pred, weight, penalty = pack(structure, values)
            model.compiled_loss(y, y_pred, weight, [penalty])
            model.compiled_metrics.update_state(y, y_pred, weight)
            replica = replica_context.current()
            assert replica is not None
            return {metric.name: metric.result() for metric in replica.metrics}

        def on_host(tensors: Sequence[Tensor]) -> list[Any]:
            results = on_replicas(runtime.default_strategy(), score, [], tensors, Manner())
            logs, values = results.reduced("sum")
            names.append(logs)
            return values

        run = runtime.compile(on_host, specs)
        return names[0], run
