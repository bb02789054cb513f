"""Work out which TPU is meant. Nothing here touches the network."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from tfcompat._errors import InputError, TpuError

LOCAL = "local"
#: In the order in which they are believed: Colab, GKE, then Kaggle's nodes and Cloud VMs.
ADDRESS_VARIABLES = ("COLAB_TPU_ADDR", "KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "TPU_NAME")
PCI_DEVICES = Path("/sys/bus/pci/devices")
_GOOGLE = "0x1ae0"
#: The PCI device numbers of TPU chips, from v2 on. Google's network and disk devices have others.
_CHIPS = {"0x0027", "0x0056", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076", "0x007c", "0x0083"}


def normalise(tpu: Any) -> str:
    """``"local"``, a name, or ``grpc://host:port`` (several, with commas, for a pod)."""
    if not isinstance(tpu, str) or not tpu.strip():
        raise InputError(
            f'tpu must be a name, "grpc://host:port", "host:port" or "local", not {tpu!r}.'
        )
    if ":" not in tpu:
        return tpu.strip()
    return ",".join(f"grpc://{host}:{port}" for host, port in endpoints(tpu))


def endpoints(address: str) -> list[tuple[str, int]]:
    """The hosts and ports in an address."""
    found = []
    for part in address.split(","):
        host, _, port = part.strip().replace("grpc://", "", 1).rstrip("/").rpartition(":")
        if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65536:
            raise InputError(f'{part.strip()!r} is not a TPU address. Write "grpc://host:port".')
        found.append((host, int(port)))
    return found


def discover() -> str | None:
    """What the environment points at, if anything."""
    named = next(filter(None, (os.environ.get(n, "").strip() for n in ADDRESS_VARIABLES)), None)
    if named is None and (os.environ.get("ISTPUVM", "").strip() == "1" or _has_chips()):
        return LOCAL
    try:
        return named and normalise(named)
    except InputError as error:  # A ValueError would be taken for "there is no TPU".
        raise TpuError(f"The environment names a TPU, but {error}") from error


def _has_chips() -> bool:
    try:
        return any(
            (device / "vendor").read_text().strip() == _GOOGLE
            and (device / "device").read_text().strip() in _CHIPS
            for device in PCI_DEVICES.iterdir()
        )
    except OSError:
        return False
