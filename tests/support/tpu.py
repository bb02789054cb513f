"""A TPU without the chip: a real gRPC worker on loopback, and stand-ins for what needs hardware."""

import contextlib
import inspect
import multiprocessing
import socket
import sys
import time
from unittest import mock

import tensorflow as tf

from tfcompat._tf import has


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _serve(address):
    cluster = tf.train.ClusterSpec({"worker": [address]})
    (tf.compat.v1.train.Server if has.sessions else tf.distribute.Server)(cluster).join()


@contextlib.contextmanager
def worker():
    """Call it in a fresh process, since it forks. Yields ``host:port``."""
    port = free_port()
    process = multiprocessing.get_context("fork").Process(
        target=_serve, args=(f"127.0.0.1:{port}",)
    )
    process.start()
    try:
        for _ in range(600):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield f"127.0.0.1:{port}"
    finally:
        process.kill()


def stub_metadata_service():
    """The resolver asks the cloud's metadata service by itself. Returns the list of such calls."""
    calls = []
    resolver = tf.distribute.cluster_resolver.TPUClusterResolver if has.config_api else None
    resolver = resolver or tf.contrib.cluster_resolver.TPUClusterResolver
    owners = [resolver, sys.modules[resolver.__module__]]
    owners.append(sys.modules.get("tensorflow.python.tpu.client.client"))
    for owner in owners:
        for name in ("is_running_in_gce", "_request_compute_metadata", "_requestComputeMetadata"):
            if hasattr(owner, name):
                setattr(owner, name, lambda *args, name=name: calls.append(name))
    return calls


def fake_chip():
    """Replace initialisation and the strategy. Returns the list of their calls."""
    calls = []

    def stand_in(owner, name, result):
        signature = inspect.signature(getattr(owner, name))

        def call(*args, **kwargs):
            (resolver,) = signature.bind(*args, **kwargs).arguments.values()
            calls.append((name, type(resolver).__name__))
            return result()

        setattr(owner, name, call)

    def strategy():
        return mock.Mock(num_replicas_in_sync=8, _num_cores=8)

    if has.tpu_generation == "converted_model":
        stand_in(tf.contrib.tpu, "TPUDistributionStrategy", strategy)
    else:
        system = tf.contrib.distribute if has.sessions else tf.tpu.experimental
        stand_in(system, "initialize_tpu_system", lambda: "topology")
        homes = {"experimental": tf.distribute.experimental, "stable": tf.distribute}
        stand_in(homes.get(has.tpu_generation, system), "TPUStrategy", strategy)
    return calls
