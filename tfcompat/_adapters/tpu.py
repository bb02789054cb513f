"""Each generation's steps from a resolver to a strategy."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable

from tfcompat._hooks import replace
from tfcompat._tf import has, tf

_connected: list[str] = []


class ConversionStrategy:
    """Stands in on 1.13, which trains on a TPU by converting the model and has no strategy."""

    def __init__(self, assignment: Any) -> None:
        #: What ``keras_to_tpu_model`` takes as its ``strategy``.
        self.assignment = assignment
        self.num_replicas_in_sync = assignment._num_cores

    def scope(self) -> Any:
        """Models are built for the CPU."""
        return contextlib.nullcontext()


def resolver(tpu: str, zone: str | None, project: str | None) -> Any:
    """TensorFlow's resolver for a name, an address or ``"local"``."""
    module = tf.contrib.cluster_resolver if has.sessions else tf.distribute.cluster_resolver
    home = sys.modules[module.TPUClusterResolver.__module__]
    # 1.14 to 2.1 ask the cloud's metadata service here, only to word an error that cannot occur.
    with replace(home, "is_running_in_gce", lambda: False):
        return module.TPUClusterResolver(tpu=tpu, zone=zone, project=project)


def _converted_model(resolver: Any) -> tuple[Any, Any]:
    return None, ConversionStrategy(tf.contrib.tpu.TPUDistributionStrategy(resolver))


def _contrib(resolver: Any) -> tuple[Any, Any]:
    topology = tf.contrib.distribute.initialize_tpu_system(resolver)
    return topology, tf.contrib.distribute.TPUStrategy(resolver)


def _initialise(resolver: Any) -> Any:
    # A TPU VM has no master to connect to, and 2.0 refuses to connect a second time.
    if resolver.master() and resolver.master() not in _connected:
        tf.config.experimental_connect_to_cluster(resolver)
        _connected[:] = [resolver.master()]
    return tf.tpu.experimental.initialize_tpu_system(resolver)


def _experimental(resolver: Any) -> tuple[Any, Any]:
    return _initialise(resolver), tf.distribute.experimental.TPUStrategy(resolver)


def _stable(resolver: Any) -> tuple[Any, Any]:
    return _initialise(resolver), tf.distribute.TPUStrategy(resolver)


#: Each takes the resolver, and returns the topology and the strategy.
GENERATIONS: dict[str, Callable[[Any], tuple[Any, Any]]] = {
    "converted_model": _converted_model,
    "contrib": _contrib,
    "experimental": _experimental,
    "stable": _stable,
}
