"""Trace a model's step on its replicas."""

from __future__ import annotations

import logging
from typing import Any, Callable, Iterator, Sequence, TypeVar

from tfcompat._common.state import temporarily
from tfcompat._errors import InputError, TfCompatError
from tfcompat._input.batch import Batch
from tfcompat._platform import replica_context, seeds
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import (
    Applied,
    Patches,
    Span,
    all_of,
)
from tfcompat._platform.protocols import Layer, Model, Strategy, Tensor
from tfcompat._platform.seeds import Use
from tfcompat._platform.tf import flatten, nest, pack, tf
from tfcompat._portable.draws import TracedStep
from tfcompat._steps.attempts import Attempts
from tfcompat._steps.replicas import loss_scale, splitting
from tfcompat._steps.replicas.python_draws import PythonDraws
from tfcompat._steps.replicas.rows import batch_norm
from tfcompat._steps.replicas.trace import Manner, can_split, one_trace_at_a_time
from tfcompat._training import inputs
from tfcompat._training.models import memory_of

logger = logging.getLogger("tfcompat")
_under_xla = Patches(Span.TRACE)
Traced = TypeVar("Traced")


class Tracer:
    """Decides how one model's step in one mode is traced, and does it."""

    def __init__(
        self, model: Model, mode: str, strategy: Strategy, *, uniform: bool, xla: bool
    ) -> None:
        """``uniform``: all batches have one size."""
        self.model, self.mode, self._strategy = model, mode, strategy
        self._memory = memory_of(model)
        self.replicas = strategy.num_replicas_in_sync
        # Python code would take a replica's fixed number of rows for the batch's.
        self._static = uniform and self.replicas == 1
        self.tpu = runtime.is_tpu(strategy)
        self._cluster = runtime.spans_workers(strategy)
        # A TPU compiles for one shape, and workers exchange tensors of one shape.
        self._fixed = self.tpu or self._cluster
        self._eager = runtime.runs_eagerly(strategy, model)
        # XLA compiles all that a TPU runs. Other replicas cannot meet inside one of its clusters.
        alone = self.replicas == 1 and not (self._eager or self.tpu)
        xla = xla or framework.wants_xla(model)
        self._xla = alone and xla
        if xla and mode == "train" and not (self._xla or self.tpu):
            logger.warning("jit_compile has no effect on several replicas, or with run_eagerly.")
        self.updates_all_metrics = False
        #: The position of each array of inputs that the last trace has cast, with the new dtype.
        self._casts: list[tuple[int, Any]] = []
        #: A step's number is one more input, after the batch's arrays.
        self._numbered = seeds.numbers_steps()
        self._traced_step: TracedStep | None = None
        self._attempts = Attempts(strategy, Manner(as_one_device=True), None)
        syncs, programs = batch_norm.setting_for(strategy), self._memory.programs
        if programs.setdefault("sync_batch_norm", syncs) != syncs:
            programs.clear()
            programs["sync_batch_norm"] = syncs

    def _trace_with_floats_if_needed(self, batch: Batch, trace: Callable[[], Traced]) -> Traced:
        """Split the step among the replicas if that is exact. If not, trace it again, whole."""
        manner = Manner(as_one_device=True, whole=not self._can_split(batch))
        draws = PythonDraws(self.model) if self.replicas > 1 else None
        attempts = Attempts(self._strategy, manner, draws)
        with temporarily(self, _attempts=attempts):
            return attempts.until_right(lambda: self._with_floats_if_needed(batch, trace))

    def _with_floats_if_needed(self, batch: Batch, trace: Callable[[], Traced]) -> Traced:
        """Integer inputs stay as they are if the model can take them, and become floats if not."""
        x = nest.flatten(batch.parts()[0])
        narrow = any(inputs.is_narrow(tf.as_dtype(array.dtype)) for array in x if array is not None)
        if narrow and not self._memory.needs_floats:
            try:
                with framework.undoing_failed_build(self.model):
                    return trace()
            except TfCompatError:
                raise
            except Exception:
                self._memory.needs_floats = True
                try:
                    return trace()
                except Exception:
                    self._memory.needs_floats = False
                    raise
        return trace()

    def _step(self, batch: Batch, tensors: Sequence[Tensor]) -> tuple[Any, list[Any]]:
        if self._numbered:
            *tensors, number = tensors
            self._traced_step = TracedStep(
                Use.TRAINING if self.mode == "train" else Use.INFERENCE, number
            )
        positions = {id(tensor): index for index, tensor in enumerate(tensors)}
        casts = self._casts = []
        data = inputs.conform(
            self.model,
            batch.parts(tensors),
            self.mode,
            self._memory.needs_floats,
            lambda tensor, dtype: casts.append((positions[id(tensor)], dtype)),
        )
        structure, columns = flatten(data)
        with one_trace_at_a_time(), all_of(self._patches()):
            results = self._attempts.run(
                lambda rows, _: self._replica_step(
                    pack(structure, self._with_unknown_batch_size(rows))
                ),
                columns,
                [],
                self._traced_step,
                framework.variables(self.model),
            )
        split = self._attempts.split
        results = results if split is None else split.joined(results)
        return results.reduced("concat" if self.mode == "predict" else "mean")

    def _can_split(self, batch: Batch) -> bool:
        return can_split(self._strategy, batch.rows)

    def _compiled(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def traced_anew(data: Any) -> Any:
            replica = replica_context.current()
            if replica and replica.draws:  # A step that makes variables is traced twice.
                replica.draws.restart()
            return step(data)

        return runtime.xla(traced_anew) if self._xla else step

    def _patches(self) -> Iterator[Applied]:
        yield from framework.step_patches(self.model, self.mode)
        if self._xla:
            yield _under_xla.applied()
        if self.mode == "train":
            yield from loss_scale.step_patches(self.model)

    def _with_unknown_batch_size(self, rows: Sequence[Any]) -> Sequence[Any]:
        """Hide a fixed batch size from the graph. A TPU's compiler still knows it."""
        if not self._fixed or self.replicas == 1:
            return rows
        return [splitting.with_unknown_rows(column) for column in rows]

    def _replica_step(self, data: Any) -> Any:
        model, replica = self.model, replica_context.current()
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
        return _flat(logs)


def _flat(logs: dict[str, Any]) -> dict[str, Any]:
    """Keras 3 holds the compiled metrics in one metric, whose result is a dict."""
    flat = {}
    for name, value in logs.items():
        flat.update(_flat(value) if isinstance(value, dict) else {name: value})
    return flat


@_under_xla.wrap(
    "tf.keras.layers.{LSTM,GRU}.call",
    reason="The choice between cuDNN and plain ops breaks an early XLA cluster.",
    when="not sessions and not jit_compile",
)
def _no_cudnn_under_xla(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: Any) -> Any:
    with temporarily(layer, could_use_cudnn=False, _could_use_gpu_kernel=False):
        return call(layer, *args, **kwargs)
