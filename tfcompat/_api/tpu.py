"""``connect_tpu``."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, NamedTuple

from tfcompat._capabilities import capabilities
from tfcompat._errors import InputError, TpuError, TpuNotFoundError


class TpuConnection(NamedTuple):
    """An initialised TPU. Give it to :func:`strategy_scope`."""

    address: str
    resolver: Any
    #: ``None`` on TensorFlow 1.13, which initialises the TPU when a model is converted.
    topology: Any
    strategy: Any
    num_replicas: int


_connections: dict[tuple[str, str | None, str | None], TpuConnection] = {}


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

    Raises:
        TpuNotFoundError: There is no TPU, and one is required. It is a ``ValueError``.
        TpuError: A TPU is there but cannot be used, whatever ``required`` is.
    """
    from tfcompat._tpu import discovery

    if isinstance(timeout, bool) or not isinstance(timeout, Real) or not 0 < timeout < math.inf:
        raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    if tpu is None and _connections:
        key = list(_connections)[-1]
    elif tpu is not None:
        key = discovery.normalise(tpu), zone, project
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
        key = found, zone, project
    if reset or key not in _connections:
        _connections[key] = _connect(*key, float(timeout))
    return _connections[key]


def _connect(tpu: str, zone: str | None, project: str | None, timeout: float) -> TpuConnection:
    from tfcompat._tpu import contact, discovery

    if tpu.startswith("grpc://"):  # Before TensorFlow, whose import alone takes seconds.
        contact.require_answer(discovery.endpoints(tpu), timeout)
    has = capabilities()
    if tpu == discovery.LOCAL and not has.tpu_vm:
        raise TpuError(
            f"TensorFlow {has.tensorflow} cannot use a TPU VM's own chips. Install the "
            "tensorflow-tpu distribution."
        )

    from tfcompat._adapters import tpu as steps

    try:
        resolver = steps.resolver(tpu, zone, project)
        address = tpu
        if tpu != discovery.LOCAL and not tpu.startswith("grpc://"):
            address = resolver.master()
            contact.require_answer(discovery.endpoints(address), timeout)
        topology, strategy = steps.GENERATIONS[has.tpu_generation](resolver)
    except TpuError:
        raise
    except Exception as error:
        raise TpuError(
            f"The TPU {tpu!r} cannot be used ({type(error).__name__}: {error}). Check that it "
            f"exists, that no other process holds it, and that it runs TensorFlow "
            f"{has.tensorflow}; a TPU VM needs the tensorflow-tpu distribution."
        ) from error
    return TpuConnection(address, resolver, topology, strategy, strategy.num_replicas_in_sync)
