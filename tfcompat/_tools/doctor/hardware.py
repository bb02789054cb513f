"""The devices that ``doctor --verify`` tries. It contacts only what it is told to."""

from __future__ import annotations

import os
import platform
from typing import Any, NamedTuple

import tfcompat
from tfcompat._devices import cluster, strategies
from tfcompat._devices.tpu.discovery import discover
from tfcompat._errors import InputError
from tfcompat._platform import kernels
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Strategy
from tfcompat._platform.tf import has
from tfcompat._platform.versions import own_version

#: Into so many devices the CPU is split, on a machine that has only one of its own.
_CPU_REPLICAS = 4


class Devices(NamedTuple):
    """A strategy, and its devices in words."""

    strategy: Strategy
    name: str

    @property
    def replicas(self) -> int:
        """How many devices."""
        return self.strategy.num_replicas_in_sync

    @property
    def are_tpu(self) -> bool:
        """Whether they are the cores of a TPU."""
        return runtime.drives_tpu(self.strategy)


class Hardware(NamedTuple):
    """Where each check runs."""

    #: Where plain ``fit`` trains without a strategy.
    one: Devices
    #: What a script would get.
    chosen: Devices
    #: What is compared with ``one``.
    several: Devices
    #: What is there, but was not asked for.
    left_out: list[str]


def choose(join_cluster: bool) -> Hardware:
    """Follow ``TFCOMPAT_DEVICE`` and ``TFCOMPAT_REPLICAS``. Call it before any op."""
    named = os.environ.get("TFCOMPAT_DEVICE", "").strip().lower()
    left_out = []
    kernels.make_deterministic()
    if not join_cluster and os.environ.pop("TF_CONFIG", "").strip():
        left_out.append("the cluster in TF_CONFIG: run this with --cluster on every worker")
    if join_cluster:
        if not cluster.trains_with_others():
            raise InputError("--cluster needs a TF_CONFIG that makes this one of several workers.")
        kind, strategy = "workers", tfcompat.get_strategy(strategies.on_workers())
    else:
        if not named and discover():
            left_out.append("a TPU: set TFCOMPAT_DEVICE=tpu")
        kind = named or strategies.best_local_kind()
        strategy = tfcompat.get_strategy(kind)
    chosen = several = _named(strategy, kind)
    if chosen.replicas == 1 and not (chosen.are_tpu or os.environ.get("TFCOMPAT_REPLICAS")):
        several = _named(tfcompat.get_strategy("cpu", replicas=_CPU_REPLICAS), "cpu")
    one = _named(runtime.default_strategy(), strategies.best_local_kind())
    return Hardware(one, chosen, several, left_out)


def _named(strategy: Strategy, kind: str) -> Devices:
    count = strategy.num_replicas_in_sync
    noun = {"cpu": "CPU device", "gpu": "GPU", "tpu": "TPU core", "workers": "cluster replica"}
    return Devices(strategy, f"{count} {noun[kind]}{'s' * (count > 1)}")


def facts_of(hardware: Hardware) -> dict[str, Any]:
    """What a bug report needs."""
    models = ", ".join(dict.fromkeys(runtime.gpu_names()))
    return {
        "tfcompat": own_version(),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "tensorflow": has.tensorflow,
        "keras": has.keras,
        "devices": hardware.chosen.name + f" ({models})" * bool(models),
        "left_out": hardware.left_out,
    }
