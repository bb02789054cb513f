"""TensorFlow 2's steps from a resolver to a TPU's strategy, and files under a remote TPU."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from tfcompat._common.state import Part, state
from tfcompat._platform import tpu_hosts
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Resolver, Strategy
from tfcompat._platform.tf import has, tf

HERE = "/job:localhost/replica:0/task:0/device:CPU:0"


class _RemoteHost(Part):
    outlives_reset = True

    def __init__(self) -> None:
        #: The address that TensorFlow is connected to.
        self.master: str | None = None
        #: The device scope of the TPU's host, which stays entered.
        self.device_scope = contextlib.ExitStack()


def start(resolver: Resolver) -> tuple[Any, Strategy]:
    """Connect to the TPU and initialise it. Returns its topology and its strategy."""
    make_strategy = (
        tf.distribute if has.stable_tpu_strategy else tf.distribute.experimental
    ).TPUStrategy
    master, host = resolver.master(), state.of(_RemoteHost)
    if not master:  # A TPU VM.
        return tf.tpu.experimental.initialize_tpu_system(resolver), make_strategy(resolver)
    host.device_scope.close()
    if master != host.master:  # 2.0 refuses to connect a second time.
        tf.config.experimental_connect_to_cluster(resolver, make_master_device_default=False)
        host.master = master
    # As TensorFlow would, but only for good once all has worked: a failure leaves us on the CPU.
    with contextlib.ExitStack() as on_host:
        on_host.enter_context(tf.device(f"/job:{resolver.get_job_name()}/replica:0/task:0"))
        started = tf.tpu.experimental.initialize_tpu_system(resolver), make_strategy(resolver)
        host.device_scope.push(on_host.pop_all())
    return started


#: Under a remote TPU, they have this process read and write checkpoints and logs.
file_patches = Patches(Span.SCOPE, only=lambda strategy: tpu_hosts.master_of(strategy))


@file_patches.wrap(
    "tensorflow.python.ops.io_ops:{save_v2,restore_v2,merge_v2_checkpoints}",
    "tensorflow.python.ops.gen_io_ops:{save_v2,restore_v2,merge_v2_checkpoints}",
    "tensorflow.python.ops.gen_summary_ops:summary_writer",
    reason="A remote TPU's host would look for checkpoints and logs on its own disk.",
    when="not sessions",
    link="https://github.com/tensorflow/tensorflow/issues/36447",
)
def _files_on_this_machine(operation: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    with tf.device(HERE):
        return operation(*args, **kwargs)
