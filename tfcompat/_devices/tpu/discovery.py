"""Work out which TPU is meant. Nothing here touches the network."""

from __future__ import annotations

import json
from typing import NamedTuple

from tfcompat._errors import InputError, TpuError
from tfcompat._platform import chips
from tfcompat._platform.chips import setting

LOCAL = "local"
#: In the order in which they are believed: Colab, GKE, then Kaggle's nodes and Cloud VMs.
ADDRESS_VARIABLES = ("COLAB_TPU_ADDR", "KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "TPU_NAME")
#: Set to 1 on Kaggle's and on Colab's TPU VMs.
VM_VARIABLES = ("ISTPUVM", "COLAB_TPU_1VM")
WORKER_PORT = 8470


class Target(NamedTuple):
    """A TPU, as :func:`normalise` spells it, and where to look up its name."""

    tpu: str
    zone: str | None = None
    project: str | None = None

    @property
    def is_name(self) -> bool:
        """Whether only the Cloud TPU API knows its address."""
        return self.tpu != LOCAL and not self.tpu.startswith("grpc://")


def normalise(tpu: object) -> str:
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


def discover() -> Target | None:
    """What the environment points at, if anything."""
    try:
        return _from_environment()
    except InputError as error:  # A ValueError would be taken for "there is no TPU".
        raise TpuError(f"The environment names a TPU, but {error}") from error


def _from_environment() -> Target | None:
    is_vm = chips.present() or any(setting(name) == "1" for name in VM_VARIABLES)
    named = next(filter(None, map(setting, ADDRESS_VARIABLES)), None)
    target = Target(normalise(named)) if named else _configured()
    if target and not (is_vm and target.is_name):
        return target
    if not is_vm:
        return None
    if not chips.are_served():
        return Target(LOCAL)  # A name here is this machine's own.
    hosts = list(filter(None, map(str.strip, setting("TPU_WORKER_HOSTNAMES").split(","))))
    if hosts[1:]:
        return Target(normalise(",".join(h if ":" in h else f"{h}:{WORKER_PORT}" for h in hosts)))
    if target is None:
        raise TpuError(
            "TPU_LOAD_LIBRARY=0 leaves this machine's chips to a pod's workers, but nothing names "
            "the pod. Set TPU_NAME, or unset TPU_LOAD_LIBRARY to use the chips directly."
        )
    return target


def _configured() -> Target | None:
    # Google's training service describes the TPU in JSON.
    if not setting("TPU_CONFIG"):
        return None
    try:
        config = json.loads(setting("TPU_CONFIG"))
        return Target(normalise(config["tpu_node_name"]), config.get("zone"), config.get("project"))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError("TPU_CONFIG is no JSON with a tpu_node_name. Fix or unset it.") from error
