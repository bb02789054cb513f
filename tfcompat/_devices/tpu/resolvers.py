"""Make TensorFlow's resolver for a TPU, and ask what stands behind it."""

from __future__ import annotations

import sys
from typing import Any, Callable

from tfcompat._errors import TpuError
from tfcompat._platform.generations import runtime
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.tf import tf

_connecting = Patches(Span.CONNECTING)


@_connecting.replace(
    "<the resolver's module>.is_running_in_gce",
    reason="The resolver would ask the cloud's metadata service, only to word an error.",
    when="resolver_asks_metadata",
    on=lambda cls: [sys.modules[cls.__module__]],
)
def _no_metadata_request() -> bool:
    return False


def resolver(tpu: str, zone: str | None, project: str | None) -> Any:
    """TensorFlow's resolver for a name, an address or ``"local"``."""
    cls = runtime.tpu_resolver_class()
    with _connecting.applied(cls=cls):
        return cls(tpu=tpu, zone=zone, project=project)


def name_service(name: str, zone: str | None, project: str | None) -> Callable[[], tuple[Any, str]]:
    """A function that asks the Cloud TPU API, and returns the resolver and the hosts' addresses."""
    runtime.tpu_resolver_class()  # Its import is no part of the wait.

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
