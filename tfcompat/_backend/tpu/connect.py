"""Each generation's steps from a resolver to a strategy."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Callable

from tfcompat._backend.patching import replace
from tfcompat._backend.tf import has, tf
from tfcompat._errors import TpuError

_connected: list[str] = []
#: The device scope of the TPU's host, which stays entered.
_on_host = contextlib.ExitStack()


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


def resolver(tpu: str, zone: str | None, project: str | None) -> Any:
    """TensorFlow's resolver for a name, an address or ``"local"``."""
    cls = _resolver_class()
    # 1.14 to 2.1 ask the cloud's metadata service here, only to word an error that cannot occur.
    with replace(sys.modules[cls.__module__], "is_running_in_gce", lambda: False):
        return cls(tpu=tpu, zone=zone, project=project)


def _resolver_class() -> Any:
    module = tf.contrib.cluster_resolver if has.sessions else tf.distribute.cluster_resolver
    return module.TPUClusterResolver


def name_service(name: str, zone: str | None, project: str | None) -> Callable[[], tuple[Any, str]]:
    """A function that asks the Cloud TPU API, and returns the resolver and the hosts' addresses."""
    _resolver_class()  # Its import is no part of the wait.

    def look_up() -> tuple[Any, str]:
        try:
            found = resolver(name, zone, project)
            cluster = found.cluster_spec()
            hosts = cluster.job_tasks(cluster.jobs[0])
        except Exception as error:
            if isinstance(error, ImportError) or "Missing runtime dependency" in str(error):
                raise TpuError(
                    f"Looking up the TPU {name!r} needs Google's client library. Run: pip install "
                    "cloud-tpu-client, or pass the TPU's address instead of its name."
                ) from error
            raise TpuError(
                f"The TPU {name!r} could not be looked up ({type(error).__name__}: {error}). Check "
                "its name and state and your credentials; outside Google Cloud, pass zone and "
                "project."
            ) from error
        return found, ",".join(f"grpc://{host}" for host in hosts)

    return look_up


def has_chips(master: str) -> bool:
    """Ask a worker for its devices, which leaves this process's runtime as it is."""
    with tf.compat.v1.Session(master, tf.Graph(), tf.compat.v1.ConfigProto()) as session:
        return any(device.device_type.startswith("TPU") for device in session.list_devices())


def sees_local_chips() -> bool:
    """Whether this build of TensorFlow has found this machine's chips."""
    return any(map(tf.config.list_physical_devices, ("TPU", "TPU_SYSTEM")))


def _converted_model(resolver: Any) -> tuple[Any, Any]:
    tpu, config = tf.contrib.tpu, _for_cluster(tf.ConfigProto(), resolver)
    with tf.Graph().as_default(), tf.Session(resolver.master(), config=config) as session:
        topology = tpu.Topology(session.run(tpu.initialize_system()))
    return topology, ConversionStrategy(tpu.TPUDistributionStrategy(resolver))


def _for_cluster(config: Any, resolver: Any) -> Any:
    config.isolate_session_state = True
    config.cluster_def.CopyFrom(resolver.cluster_spec().as_cluster_def())
    return config


def _contrib(resolver: Any) -> tuple[Any, Any]:
    topology = tf.contrib.distribute.initialize_tpu_system(resolver)
    return topology, tf.contrib.distribute.TPUStrategy(resolver)


def _start(resolver: Any, make_strategy: Callable[[Any], Any]) -> tuple[Any, Any]:
    master = resolver.master()
    if not master:  # A TPU VM.
        return tf.tpu.experimental.initialize_tpu_system(resolver), make_strategy(resolver)
    _on_host.close()
    if master not in _connected:  # 2.0 refuses to connect a second time.
        tf.config.experimental_connect_to_cluster(resolver, make_master_device_default=False)
        _connected[:] = [master]
    # As TensorFlow would, but only for good once all has worked: a failure leaves us on the CPU.
    with contextlib.ExitStack() as attempt:
        attempt.enter_context(tf.device(f"/job:{resolver.get_job_name()}/replica:0/task:0"))
        started = tf.tpu.experimental.initialize_tpu_system(resolver), make_strategy(resolver)
        _on_host.push(attempt.pop_all())
    return started


def _experimental(resolver: Any) -> tuple[Any, Any]:
    return _start(resolver, tf.distribute.experimental.TPUStrategy)


def _stable(resolver: Any) -> tuple[Any, Any]:
    return _start(resolver, tf.distribute.TPUStrategy)


#: Each takes the resolver, and returns the topology and the strategy.
GENERATIONS: dict[str, Callable[[Any], tuple[Any, Any]]] = {
    "converted_model": _converted_model,
    "contrib": _contrib,
    "experimental": _experimental,
    "stable": _stable,
}
