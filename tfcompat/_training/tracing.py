"""Trace a model's step on its replicas."""

from __future__ import annotations

import logging
from typing import Any, Callable, Iterator, Sequence, TypeVar

from tfcompat._common.mode import Mode
from tfcompat._common.state import temporarily
from tfcompat._errors import InputError
from tfcompat._input.batch import Batch
from tfcompat._input.composites import is_composite
from tfcompat._platform import replica_context, seeds, slots
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Applied, Patches, Span, all_of
from tfcompat._platform.protocols import Layer, Model, Strategy, Tensor
from tfcompat._platform.runtime_base import Prefetch
from tfcompat._platform.seeds import Use
from tfcompat._platform.tf import flatten, has, nest, pack, tf
from tfcompat._portable.draws import TracedStep
from tfcompat._steps.attempts import Attempts, or_else
from tfcompat._steps.replicas import loss_scale, prefetching, splitting
from tfcompat._steps.replicas.python_draws import PythonDraws
from tfcompat._steps.replicas.trace import Manner, can_split, one_trace_at_a_time
from tfcompat._training import inputs
from tfcompat._training.class_weights import ClassWeights
from tfcompat._training.models import memory_of

logger = logging.getLogger("tfcompat")
_under_xla = Patches(Span.TRACE)
Traced = TypeVar("Traced")


class Tracer:
    """Decides how one model's step in one mode is traced, and does it."""

    def __init__(
        self, model: Model, mode: Mode, strategy: Strategy, *, uniform: bool, xla: bool = False
    ) -> None:
        """``uniform``: all batches have one size."""
        self.model, self.mode, self.strategy = model, mode, strategy
        self.memory = memory_of(model)
        self.replicas = strategy.num_replicas_in_sync
        # Python code would take a replica's fixed number of rows for the batch's.
        self._static = uniform and self.replicas == 1
        self.tpu = runtime.is_tpu(strategy)
        #: A TPU compiles for one shape, and workers exchange tensors of one shape.
        self.has_fixed_shapes = self.tpu or runtime.spans_workers(strategy)
        self.is_eager = runtime.runs_eagerly(strategy, model)
        # XLA compiles all that a TPU runs anyway. Other replicas cannot meet inside its clusters.
        xla = (xla or framework.wants_xla(model)) and not self.tpu
        self._xla = xla and self.replicas == 1 and not self.is_eager
        # TensorFlow decides at each call whether to compile a part, so rounding would not repeat.
        may_part = has.clusters_one_call and seeds.current() is None
        self._xla_in_parts = xla and self.replicas > 1 and may_part
        if xla and mode is Mode.TRAIN and not (self._xla or self._xla_in_parts):
            logger.warning(
                "jit_compile has no effect with run_eagerly. On several replicas, it needs "
                "TensorFlow 2.7, and set_deterministic turns it off to keep runs bit for bit equal."
            )
        #: The stream of its random draws.
        self.use = Use.TRAINING if mode is Mode.TRAIN else Use.INFERENCE
        #: If set, the step's graph turns them into sample weights.
        self.class_weights: ClassWeights | None = None
        self.updates_all_metrics = False
        #: The position of each array of inputs that the last trace has cast, with the new dtype.
        self.casts: list[tuple[int, Any]] = []
        self._attempts = Attempts(strategy, Manner(as_one_device=True), None)

    def until_right(self, batch: Batch, trace: Callable[[], Traced]) -> Traced:
        """Split the step among the replicas if that is exact. If not, trace it again, whole."""
        manner = Manner(as_one_device=True, whole=not self.can_split(batch))
        draws = PythonDraws(self.model) if self.replicas > 1 else None
        makes_variables = self.mode is Mode.TRAIN and slots.is_new(self.model.optimizer)
        # A TPU's cores share one trace anyway, and a cluster's workers would all run a whole step.
        has_many_traces = self.replicas > 1 and not (self.has_fixed_shapes or manner.whole)
        drafts = runtime.traces_twice and makes_variables and has_many_traces
        attempts = Attempts(self.strategy, manner, draws, drafts=drafts)
        with temporarily(self, _attempts=attempts):
            return attempts.until_right(lambda: self._with_floats_if_needed(batch, trace))

    def _with_floats_if_needed(self, batch: Batch, trace: Callable[[], Traced]) -> Traced:
        # Integer inputs stay as they are if the model can take them, and become floats if not.
        x = nest.flatten(batch.parts()[0])
        narrow = any(inputs.is_narrow(tf.as_dtype(array.dtype)) for array in x if array is not None)
        if not narrow or self.memory.needs_floats:
            return trace()

        def as_given() -> Traced:
            with framework.undoing_failed_build(self.model):
                return trace()

        def as_floats(_: Exception) -> Traced:
            with temporarily(self.memory, needs_floats=True):
                traced = trace()
            self.memory.needs_floats = True
            return traced

        return or_else(as_given, as_floats)

    def graph(
        self, batch: Batch, tensors: Sequence[Tensor], traced_step: TracedStep | None
    ) -> tuple[Any, list[Any]]:
        """Build the step on a batch's tensors. Gives the structure and leaves of its result."""
        size = len(batch.arrays)
        structure, columns = self._conformed(batch, tensors[:size])
        if tensors[size:]:
            rows = splitting.row_count(tensors[0])
            columns = prefetching.arrived(self.strategy, columns, rows, tensors[size:])
        with one_trace_at_a_time(), all_of(self._patches()):
            results = self._attempts.run(
                lambda rows, _: self._replica_step(
                    pack(structure, self._with_unknown_batch_size(rows))
                ),
                columns,
                [],
                traced_step,
                framework.variables(self.model),
            )
        split = self._attempts.split
        results = results if split is None else split.joined(results)
        return results.reduced("concat" if self.mode is Mode.PREDICT else "mean")

    def prefetch_for(self, batch: Batch) -> Prefetch | None:
        """Give the way to send batches like this one to the replicas ahead of their step."""
        is_split = not (self._attempts.manner.whole or any(map(is_composite, batch.arrays)))
        if not (is_split and has.loops_across_machines and prefetching.devices_of(self.strategy)):
            return None

        def prefetch(inputs: Sequence[Tensor]) -> list[tuple[str, Any]]:
            _, columns = self._conformed(batch, inputs[: len(batch.arrays)])
            return prefetching.parts(self.strategy, columns)

        return prefetch

    def _conformed(self, batch: Batch, tensors: Sequence[Tensor]) -> tuple[Any, list[Any]]:
        """Give the structure and the columns of the data that the model's step takes."""
        positions = {id(tensor): index for index, tensor in enumerate(tensors)}
        casts = self.casts = []
        parts = batch.parts(tensors)
        data = inputs.conform(
            self.model,
            self.class_weights.applied(*parts) if self.class_weights else parts,
            self.mode,
            self.memory.needs_floats,
            lambda tensor, dtype: casts.append((positions[id(tensor)], dtype)),
        )
        return flatten(data)

    def can_split(self, batch: Batch) -> bool:
        """Tell whether each replica can get some of its rows."""
        return can_split(self.strategy, batch.rows)

    def _compiled(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def traced_anew(data: object) -> Any:
            replica = replica_context.current()
            if replica and replica.draws:  # A step that makes variables is traced twice.
                replica.draws.restart()
            return step(data)

        return runtime.xla(traced_anew) if self._xla else step

    def _patches(self) -> Iterator[Applied]:
        yield from framework.step_patches(self.model, self.mode)
        if self._xla:
            yield _under_xla.applied()
        if self._xla_in_parts:
            yield runtime.xla_between_exchanges()
        if self.mode is Mode.TRAIN:
            yield from loss_scale.step_patches(self.model)

    def _with_unknown_batch_size(self, rows: Sequence[Any]) -> Sequence[Any]:
        """Hide a fixed batch size from the graph. A TPU's compiler still knows it."""
        if not self.has_fixed_shapes or self.replicas == 1:
            return rows
        return [splitting.with_unknown_rows(column) for column in rows]

    def _replica_step(self, data: object) -> Any:
        model, replica = self.model, replica_context.current()
        assert replica is not None
        step = self._compiled(framework.step(model, self.mode))
        if self.mode is Mode.PREDICT:
            return step(data)
        try:
            logs = step(data)
        except (TypeError, ValueError) as error:
            own = any(framework.has_own(model, m) for m in (self.mode.step_method, "compute_loss"))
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
    # Keras 3 holds the compiled metrics in one metric, whose result is a dict.
    flat = {}
    for name, value in logs.items():
        flat.update(_flat(value) if isinstance(value, dict) else {name: value})
    return flat


@_under_xla.wrap(
    "tf.keras.layers.{LSTM,GRU}.call",
    reason="The choice between cuDNN and plain ops breaks an early XLA cluster.",
    when="not sessions and not jit_compile",
)
def _no_cudnn_under_xla(
    call: Callable[..., Any], layer: Layer, *args: object, **kwargs: object
) -> Any:
    with temporarily(layer, could_use_cudnn=False, _could_use_gpu_kernel=False):
        return call(layer, *args, **kwargs)
