"""TensorFlow 2's steps from a resolver to a TPU's strategy, and files under a remote TPU."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

from tfcompat._common.state import Part, state
from tfcompat._platform import tpu_hosts
from tfcompat._platform.patching import Applied, Patch, wrap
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


def file_patches(strategy: Strategy) -> Iterator[Applied]:
    """Under a remote TPU, have this process read and write checkpoints and logs."""
    if tpu_hosts.master_of(strategy):
        yield wrap(Patch.FILES_ON_THIS_MACHINE, _on_this_machine)


def _on_this_machine(operation: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with tf.device(HERE):
        return operation(*args, **kwargs)
