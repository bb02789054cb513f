"""The strategy for a TPU on 1.13."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

from tfcompat._common.mode import Mode
from tfcompat._common.state import PerThread
from tfcompat._errors import UnsupportedError
from tfcompat._platform import internals, seeds
from tfcompat._platform.keras_base import Keras
from tfcompat._platform.protocols import Model, Resolver
from tfcompat._platform.runtime_base import Feature
from tfcompat._platform.tf import tf

#: The number of the core, as a tensor, while a converted model is traced.
traced_core: PerThread[Any] = PerThread(None)


LACKS = {
    Feature.CUSTOM_STEPS: "On a TPU, TensorFlow 1.13 has no replicas to run a step on: it can only "
    "convert a compiled Keras model. Use fit_dataset, or upgrade to 1.14 or newer.",
    Feature.CHECKPOINTS: "On a TPU, TensorFlow 1.13 keeps the optimizer's state out of a "
    "checkpoint's reach. Use model.save_weights, or upgrade to 1.14 or newer.",
    Feature.PORTABLE_MODE: "On a TPU, TensorFlow 1.13 has no portable mode. Upgrade TensorFlow.",
}


class ConversionStrategy:
    """Stands in on 1.13, which trains on a TPU by converting the model and has no strategy."""

    def __init__(self, assignment: Any) -> None:
        #: What ``keras_to_tpu_model`` takes as its ``strategy``.
        self.assignment = assignment
        self.num_replicas_in_sync = assignment._num_cores
        self._tpu_cluster_resolver = assignment._tpu_cluster_resolver

    def update_config_proto(self, config: object) -> Any:
        """As a ``TPUStrategy`` configures a session."""
        return _for_cluster(config, self._tpu_cluster_resolver)

    def scope(self) -> Any:
        """Enter no strategy, since models are built for the CPU."""
        return contextlib.nullcontext()

    def require_convertible(
        self, model: Model, mode: Mode, y: object, weight: object, framework: Keras
    ) -> None:
        """Refuse a model, or targets and weights, that the converted copy cannot have."""
        obstacles = list(self._obstacles(model, mode, framework))
        if mode is Mode.TRAIN:
            obstacles += ["sample_weight or class_weight in training"] * (weight is not None)
            obstacles += ["training without targets"] * (y is None)
        if obstacles:
            raise UnsupportedError(
                "On a TPU, TensorFlow 1.13 can only run a converted copy of the model, which "
                f"cannot have {obstacles[0]}. Do without, or upgrade to 1.14 or newer."
            )

    def convert(self, model: Model, framework: Keras) -> object:
        """Make the model's copy on the TPU."""
        from tfcompat._platform.tf1.converted_model import Converted  # It loads tf.contrib.

        return Converted(model, self.assignment, framework, traced_core)

    def _obstacles(self, model: Model, mode: Mode, framework: Keras) -> Iterator[str]:
        """List what conversion would fail on or, worse, leave out."""
        if self.assignment._tpu_metadata.num_hosts > 1:
            yield "the cores of several hosts"
        if not model._is_graph_network or framework.has_own(model, "call"):
            yield "a subclassed model, or a Sequential one without input_shape"
        for method in (mode.step_method, "compute_loss", "compute_metrics"):
            if framework.has_own(model, method):
                yield f"a {method} of its own"
        if seeds.is_portable() and mode is Mode.TRAIN:
            yield "portable mode's masks and updates"
        if model.stateful:
            yield "stateful layers"
        for tensor in model.inputs:
            if tensor.dtype not in (tf.float32, tf.bfloat16, tf.int32, tf.bool):
                yield f"an Input of {tensor.dtype.name} (int32 and float32 are fine)"
            if not tensor.shape[1:].is_fully_defined():
                yield "an Input whose shape is partly unknown"
        if mode is Mode.PREDICT:
            return
        if model._losses or model._metrics_tensors:
            yield "losses or metrics that were added as tensors"
        if any(internals.mask_of(output) is not None for output in model.outputs):
            yield "a masked loss"


def start(resolver: Resolver) -> tuple[Any, Any]:
    """Initialise the TPU. Returns its topology and the strategy."""
    tpu, config = tf.contrib.tpu, _for_cluster(tf.ConfigProto(), resolver)
    with tf.Graph().as_default(), tf.Session(resolver.master(), config=config) as session:
        topology = tpu.Topology(session.run(tpu.initialize_system()))
    return topology, ConversionStrategy(tpu.TPUDistributionStrategy(resolver))


def _for_cluster(config: Any, resolver: Resolver) -> Any:
    config.isolate_session_state = True
    config.cluster_def.CopyFrom(resolver.cluster_spec().as_cluster_def())
    return config
