"""The strategy for a TPU on 1.13."""

from __future__ import annotations

import contextlib
from typing import Any

from tfcompat._common.state import PerThread
from tfcompat._platform.protocols import Resolver
from tfcompat._platform.tf import tf

#: The number of the core, as a tensor, while a converted model is traced.
traced_core: PerThread[Any] = PerThread(None)


class ConversionStrategy:
    """Stands in on 1.13, which trains on a TPU by converting the model and has no strategy."""

    def __init__(self, assignment: Any) -> None:
        #: What ``keras_to_tpu_model`` takes as its ``strategy``.
        self.assignment = assignment
        self.num_replicas_in_sync = assignment._num_cores
        self._tpu_cluster_resolver = assignment._tpu_cluster_resolver

    def update_config_proto(self, config: Any) -> Any:
        """As a ``TPUStrategy`` configures a session."""
        return _for_cluster(config, self._tpu_cluster_resolver)

    def scope(self) -> Any:
        """Models are built for the CPU."""
        return contextlib.nullcontext()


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
