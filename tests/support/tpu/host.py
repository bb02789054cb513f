"""A TPU's host: a real gRPC worker on loopback, and the cloud services around it."""

import contextlib
import multiprocessing
import os
import socket
import sys
import tempfile
import time
from unittest import mock

import tensorflow as tf

from tfcompat._platform.tf import has


def free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.socket()) for _ in range(count)]
        for probe in probes:
            probe.bind(("127.0.0.1", 0))
        return [probe.getsockname()[1] for probe in probes]


def wait_for(address):
    port = int(address.rpartition(":")[2])
    for _ in range(2400):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise TimeoutError(f"No worker started at {address}.")


def _serve(addresses, task, cpus, folder):
    os.chdir(folder)  # So that a relative path means another file there, as on another machine.
    config = tf.compat.v1.ConfigProto(device_count={"CPU": cpus})
    cluster = tf.train.ClusterSpec({"tpu_worker": addresses})  # Its name until a client connects.
    tf.compat.v1.train.Server(cluster, task_index=task, config=config).join()


@contextlib.contextmanager
def workers(hosts=1, cpus=1):
    """Call it in a fresh process, since it forks. Yields each host's ``host:port``."""
    addresses = [f"127.0.0.1:{port}" for port in free_ports(hosts)]
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for task in range(hosts):
            process = multiprocessing.get_context("fork").Process(
                target=_serve, args=(addresses, task, cpus, folder)
            )
            process.start()
            stack.callback(process.kill)
        for address in addresses:
            wait_for(address)
        yield addresses


def _resolver_homes():
    resolvers = tf.distribute.cluster_resolver if has.config_api else tf.contrib.cluster_resolver
    cls = resolvers.TPUClusterResolver
    return [
        cls,
        sys.modules[cls.__module__],
        sys.modules.get("tensorflow.python.tpu.client.client"),
    ]


def stub_metadata_service():
    """The resolver asks the cloud's metadata service by itself. Returns the list of such calls."""
    calls = []

    def unreachable(*args):
        calls.append(args)
        raise OSError("There is no metadata service here.")

    for owner in _resolver_homes():
        for name in ("is_running_in_gce", "_request_compute_metadata", "_requestComputeMetadata"):
            if hasattr(owner, name):
                setattr(owner, name, unreachable)
    return calls


def mock_cloud_api(describe):
    """Stand in for Google's client library and credentials. ``describe(name)`` gives the node."""
    library = mock.Mock()
    nodes = library.build().projects().locations().nodes()
    nodes.get = lambda name: mock.Mock(execute=lambda: describe(name))
    for owner in _resolver_homes():
        if hasattr(owner, "_GOOGLE_API_CLIENT_INSTALLED"):
            owner._GOOGLE_API_CLIENT_INSTALLED, owner.discovery = True, library
            owner.client = owner.GoogleCredentials = mock.Mock()
