"""``connect_tpu``."""

from __future__ import annotations

import math
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

from tfcompat._backend.capabilities import capabilities
from tfcompat._errors import InputError, TfCompatError, TpuError, TpuNotFoundError

if TYPE_CHECKING:
    from tfcompat._devices.tpu.contact import Patience
    from tfcompat._devices.tpu.discovery import Target


class TpuConnection(NamedTuple):
    """An initialised TPU. Give it to :func:`strategy_scope`."""

    address: str
    resolver: Any
    topology: Any
    strategy: Any
    num_replicas: int


_connections: dict[Target, TpuConnection] = {}


def connect_tpu(
    tpu: str | None = None,
    *,
    zone: str | None = None,
    project: str | None = None,
    required: bool = True,
    timeout: float = 30,
    reset: bool = False,
) -> TpuConnection | None:
    """Find a TPU, connect to it and initialise it, by this release's own steps.

    A second call returns the same connection, and loses no variable.

    Args:
        tpu: A name, ``grpc://host:port``, ``host:port`` or ``"local"``. ``None`` means the TPU
            already connected, else the one that the environment points at (Colab, Kaggle, a TPU
            VM, GKE, ``TPU_NAME``). If nothing does, no network request is made.
        zone: The Cloud zone of a TPU given by name.
        project: Its Cloud project.
        required: If false, return ``None`` where there is no TPU.
        timeout: Seconds to wait for first contact. Initialisation can take longer.
        reset: Initialise again, which loses all variables on the TPU.

    Returns:
        A connection with ``address``, ``resolver``, ``topology``, ``strategy`` and
        ``num_replicas``.

    Raises:
        TpuNotFoundError: There is no TPU, and one is required. It is a ``ValueError``.
        TpuError: A TPU is there but cannot be used, whatever ``required`` is.
    """
    from tfcompat._devices.tpu import contact, discovery

    if isinstance(timeout, bool) or not isinstance(timeout, Real) or not 0 < timeout < math.inf:
        raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    if tpu is None and _connections:
        key = list(_connections)[-1]
    elif tpu is not None:
        key = discovery.Target(discovery.normalise(tpu), zone, project)
    else:
        found = discovery.discover()
        if found is None:
            if not required:
                return None
            raise TpuNotFoundError(
                "No TPU was found: this is no TPU VM, and none of "
                f"{', '.join(discovery.ADDRESS_VARIABLES)} is set. Choose a TPU runtime, pass the "
                "TPU's name or address, or pass required=False to go on without one."
            )
        key = discovery.Target(found.tpu, zone or found.zone, project or found.project)
    if reset or key not in _connections:
        connect = _connect_local if key.tpu == discovery.LOCAL else _connect_remote
        try:
            _connections[key] = connect(key, contact.Patience(float(timeout)))
        except TfCompatError:
            raise
        except Exception as error:
            raise TpuError(
                f"The TPU {key.tpu!r} cannot be used ({type(error).__name__}: {error}). Check "
                "that it is healthy and that no other process uses it, or restart it."
            ) from error
    return _connections[key]


def is_connected() -> bool:
    """Whether :func:`connect_tpu` has succeeded in this process."""
    return bool(_connections)


def _connect_local(target: Target, _: Patience) -> TpuConnection:
    from tfcompat._devices.tpu import vm

    vm.require_ready()
    if not capabilities().tpu_vm:
        raise TpuError(
            f"TensorFlow {capabilities().tensorflow} cannot use a TPU VM's own chips. Install the "
            "tensorflow-tpu distribution."
        )

    from tfcompat._backend.tpu import connect

    try:
        return _initialised(target.tpu, connect.resolver(*target))
    except Exception as error:
        cause = vm.diagnosis(error, connect.sees_local_chips())
        if cause is None:
            raise
        raise cause from error


def _connect_remote(target: Target, patience: Patience) -> TpuConnection:
    from tfcompat._devices.tpu import contact

    if not target.is_name:  # Before TensorFlow, whose import alone takes seconds.
        contact.require_answer(target.tpu, patience)

    from tfcompat._backend.tpu import connect

    if target.is_name:
        look_up = connect.name_service(*target)
        resolver, address = patience.wait_for(look_up, "The Cloud TPU API")
        contact.require_answer(address, patience)
    else:
        resolver, address = connect.resolver(*target), target.tpu
    contact.require_same_release(address, patience)
    master = address.partition(",")[0]
    if not patience.wait_for(lambda: connect.has_chips(master), f"The TPU at {master}"):
        raise TpuError(
            f"A TensorFlow worker answers at {master}, but it has no TPU. Check the address, and "
            "on Colab or Kaggle choose a TPU runtime."
        )
    return _initialised(address, resolver)


def _initialised(address: str, resolver: Any) -> TpuConnection:
    from tfcompat._backend.tpu import connect

    topology, strategy = connect.GENERATIONS[capabilities().tpu_generation](resolver)
    return TpuConnection(address, resolver, topology, strategy, strategy.num_replicas_in_sync)
