"""Send each replica its rows of the next batch while the step before it runs.

A loop calls ``parts`` one step ahead, and the step takes what has arrived in place of splitting the
batch itself.
"""

from __future__ import annotations

from typing import Any, Sequence

from tfcompat._devices.strategies import is_default
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Strategy, Tensor
from tfcompat._platform.tf import tf
from tfcompat._steps.replicas import cores, splitting

#: Every device can hold these in a loop. Other columns are split by the step.
_CARRIED = (tf.float16, tf.float32, tf.float64, tf.int32, tf.int64, tf.bool)


def devices_of(strategy: Strategy) -> Sequence[str]:
    """List the devices of this process's replicas; none, if the host is the only one."""
    if is_default(strategy):  # Without a name, TensorFlow chooses the device as it does the step's.
        return [""] if runtime.gpu_count() else []
    devices = strategy.extended.worker_devices
    is_host = len(devices) == 1 and "CPU" in devices[0].upper()
    return [] if is_host else devices


def parts(strategy: Strategy, columns: Sequence[Tensor]) -> list[tuple[str, Any]]:
    """Split a batch's columns, and give each part of this process with its device."""
    carried = [column for column in columns if _is_carried(strategy, column)]
    count = strategy.num_replicas_in_sync
    if runtime.is_tpu(strategy):
        by_column = cores.split(carried, count)
    else:
        by_column = [list(each) for each in zip(*splitting.split(carried, count).shards)]
    places = list(zip(devices_of(strategy), runtime.replicas_here(strategy)))
    return [(device, column[index]) for column in by_column for device, index in places]


def arrived(
    strategy: Strategy, columns: Sequence[Tensor], rows: Tensor, found: Sequence[Tensor]
) -> list[Any]:
    """Give the columns with the ``parts`` that were ``found`` on the devices."""
    following, here = iter(found), runtime.replicas_here(strategy)

    def prefetched(column: Any) -> splitting.Prefetched:
        replicas = range(strategy.num_replicas_in_sync)
        own = [next(following) if index in here else None for index in replicas]
        return splitting.Prefetched(column.dtype, column.shape, rows, own)

    return [prefetched(each) if _is_carried(strategy, each) else each for each in columns]


def _is_carried(strategy: Strategy, column: Tensor) -> bool:
    return runtime.is_tpu(strategy) or column.dtype in _CARRIED
