"""``connect_tpu``."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, NamedTuple

from tfcompat._errors import InputError


class TpuConnection(NamedTuple):
    """An initialised TPU. Give it to :func:`strategy_scope`."""

    address: str
    resolver: Any
    topology: Any
    strategy: Any
    num_replicas: int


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
    from tfcompat._devices.tpu import connecting

    if isinstance(timeout, bool) or not isinstance(timeout, Real) or not 0 < timeout < math.inf:
        raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    target = connecting.target_of(tpu, zone, project, required)
    if target is None:
        return None
    return connecting.connect(target, float(timeout), reset, TpuConnection)
