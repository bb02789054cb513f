"""``strategy_scope`` and ``get_strategy``."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Iterator

from tfcompat._api.tpu import TpuConnection, connect_tpu
from tfcompat._common.checks import optional_count
from tfcompat._errors import InputError

_KINDS = ("tpu", "gpu", "cpu")


def get_strategy(
    device: Any = None, *, replicas: int | None = None, sync_batch_norm: bool | None = None
) -> Any:
    """Return the ``tf.distribute`` strategy for a device, without entering its scope.

    Takes the arguments of :func:`strategy_scope`. The same request gives the same strategy. It
    keeps ``sync_batch_norm`` for the models that are built under it, until you give another value.
    """
    _check_flag(sync_batch_norm)
    strategy = _chosen(device, replicas)
    if sync_batch_norm is not None:
        from tfcompat._steps.replicas.rows import batch_norm

        batch_norm.set_for(strategy, sync_batch_norm)
    return strategy


def _check_flag(sync_batch_norm: object) -> None:
    if not (sync_batch_norm is None or isinstance(sync_batch_norm, bool)):
        raise InputError(f"sync_batch_norm must be True, False or None, not {sync_batch_norm!r}.")


def _chosen(device: Any, replicas: int | None) -> Any:
    replicas = optional_count("replicas", replicas)
    if device is None:
        device = _setting("TFCOMPAT_DEVICE")
    if isinstance(device, str):
        device = _kind(device)
    if replicas is None and (device is None or isinstance(device, str)):
        replicas = _default_replicas()

    if device is None:
        device = connect_tpu(required=False)

    from tfcompat._devices.cluster import trains_with_others

    in_cluster = device is None and trains_with_others()

    from tfcompat._devices import strategies

    if in_cluster:
        return strategies.adopt(strategies.on_workers(), replicas, "the workers in TF_CONFIG")
    if device is None:
        device = strategies.best_local_kind()
    elif isinstance(device, str) and device == "tpu":
        device = connect_tpu()
    if isinstance(device, str):
        return strategies.hand_out(strategies.on_devices(device, replicas), f"the {device.upper()}")
    if isinstance(device, TpuConnection):
        return strategies.adopt(device.strategy, replicas, f"the TPU at {device.address}")
    return strategies.adopt(device, replicas, f"the given {type(device).__name__}")


@contextlib.contextmanager
def strategy_scope(
    device: Any = None, *, replicas: int | None = None, sync_batch_norm: bool | None = None
) -> Iterator[Any]:
    """Build and compile models inside this context. Yields the real ``tf.distribute`` strategy.

    One device is TensorFlow's default strategy. The same request gives the same strategy, and works
    again after ``clear_session()``.

    Args:
        device: ``"tpu"``, ``"gpu"``, ``"cpu"``, a connection from :func:`connect_tpu`, or a
            strategy of your own. By default ``TFCOMPAT_DEVICE``, else the first of: a TPU, the
            workers in ``TF_CONFIG``, all GPUs, the CPU.
        replicas: How many GPUs to use, or into how many devices to split the CPU. By default
            ``TFCOMPAT_REPLICAS``, else all GPUs or one CPU device.
        sync_batch_norm: Whether the batch norm layers that are made or trained inside take their
            statistics from the whole batch, as on one device, or from each replica's rows. By
            default they take the whole batch in portable mode only.

    Raises:
        InputError: The device is unknown.
        DeviceError: The devices are missing, or TensorFlow has started and fixed them already.
    """
    _check_flag(sync_batch_norm)
    strategy = get_strategy(device, replicas=replicas)

    from tfcompat._devices import strategies
    from tfcompat._platform.patching import all_of
    from tfcompat._steps.replicas.rows import batch_norm

    setting = () if sync_batch_norm is None else batch_norm.scope(sync_batch_norm)
    with strategies.scope(strategy), all_of(setting):
        yield strategy


def expected_kind(device: Any) -> str:
    """The kind of device that is named, in use, or next to be chosen. It connects to nothing."""
    if device is not None:
        return _kind(device)

    from tfcompat._devices import strategies
    from tfcompat._devices.tpu.connecting import is_connected
    from tfcompat._devices.tpu.discovery import discover

    used, named = strategies.latest_kind(), _setting("TFCOMPAT_DEVICE")
    if used or named:
        return used or _kind(named)
    return "tpu" if is_connected() or discover() else strategies.best_local_kind()


def _kind(device: object) -> str:
    if not isinstance(device, str) or device.strip().lower() not in _KINDS:
        raise InputError(
            f'Unknown device {device!r}. Use "tpu", "gpu" or "cpu" (also in TFCOMPAT_DEVICE); '
            "for a TPU by name or address, pass connect_tpu(name)."
        )
    return device.strip().lower()


def _setting(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _default_replicas() -> int | None:
    text = _setting("TFCOMPAT_REPLICAS")
    return optional_count("TFCOMPAT_REPLICAS", int(text) if text and text.isdecimal() else text)
