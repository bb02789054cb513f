"""Count what passes between Python and TensorFlow, and between this process and others."""

import collections
import contextlib
import os
import socket
import struct
from unittest import mock

import numpy as np
import tensorflow as tf

from tfcompat._input import cluster_sync
from tfcompat._platform.tf import private

#: In Linux's ``tcp_info``, the place of ``bytes_acked`` and ``bytes_received``.
_BYTES_AT = 120


def _network_bytes():
    total = 0
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            with socket.fromfd(int(name), socket.AF_INET, socket.SOCK_STREAM) as each:
                info = each.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_AT + 16)
            total += sum(struct.unpack_from("QQ", info, _BYTES_AT))
    return total


@contextlib.contextmanager
def counted():
    """On TensorFlow 2, yields counts that are complete after the ``with``.

    ``calls`` are those of compiled functions, and ``exchanges`` those in which workers compare
    their data. ``fetched`` are the bytes of the tensors whose values Python has looked at, and
    ``network`` those on this process's connections, in both directions.
    """
    counts, tensor = collections.Counter(), private("framework.ops")._EagerTensorBase
    concrete = type(tf.function(lambda: 0, autograph=False).get_concrete_function())

    def counting(owner, name, what, amount=lambda result: 1):
        real = getattr(owner, name)

        def call(*args, **kwargs):
            result = real(*args, **kwargs)
            counts[what] += amount(result)
            return result

        return mock.patch.object(owner, name, call)

    before = _network_bytes()
    with counting(concrete, "_call_flat", "calls"), counting(cluster_sync, "exchange", "exchanges"):
        with counting(tensor, "_numpy", "fetched", lambda values: np.asarray(values).nbytes):
            yield counts
    counts["network"] = _network_bytes() - before
