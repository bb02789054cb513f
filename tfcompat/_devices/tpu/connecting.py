"""Connect to a TPU once, and remember it. TensorFlow is imported only when it is needed."""

from __future__ import annotations

import threading
from typing import Any, Callable, Tuple, TypeVar

from tfcompat._common.state import Part, state
from tfcompat._devices.tpu import contact, discovery, vm
from tfcompat._devices.tpu.discovery import Target
from tfcompat._errors import TfCompatError, TpuError, TpuNotFoundError
from tfcompat._platform.capabilities import capabilities
from tfcompat._platform.protocols import Resolver, Strategy

#: The address, the resolver, the topology and the strategy.
_Started = Tuple[str, Any, Any, Strategy]
Connection = TypeVar("Connection")


class _Connections(Part):
    outlives_reset = True  # Connecting again would lose the TPU's variables.

    def __init__(self) -> None:
        self.connecting = threading.Lock()
        self.by_target: dict[Target, Any] = {}


def is_connected() -> bool:
    """Whether this process has connected to a TPU."""
    return bool(state.of(_Connections).by_target)


def target_of(
    tpu: str | None, zone: str | None, project: str | None, required: bool
) -> Target | None:
    """The TPU that is named, else the last one connected, else the environment's."""
    if tpu is not None:
        return Target(discovery.normalise(tpu), zone, project)
    if is_connected():
        return list(state.of(_Connections).by_target)[-1]
    found = discovery.discover()
    if found is not None:
        return Target(found.tpu, zone or found.zone, project or found.project)
    if required:
        raise TpuNotFoundError(
            "No TPU was found: this is no TPU VM, and none of "
            f"{', '.join(discovery.ADDRESS_VARIABLES)} is set. Choose a TPU runtime, pass the "
            "TPU's name or address, or pass required=False to go on without one."
        )
    return None


def connect(
    target: Target,
    timeout: float,
    reset: bool,
    make: Callable[[str, Any, Any, Strategy, int], Connection],
) -> Connection:
    """The target's connection. ``make`` gets the parts of a new one, and its number of cores."""
    connections = state.of(_Connections)
    with connections.connecting:
        if reset or target not in connections.by_target:
            address, resolver, topology, strategy = _start(target, contact.TimeBudget(timeout))
            cores = strategy.num_replicas_in_sync
            connections.by_target[target] = make(address, resolver, topology, strategy, cores)
    return connections.by_target[target]


def _start(target: Target, budget: contact.TimeBudget) -> _Started:
    try:
        return (
            _connect_local(target)
            if target.tpu == discovery.LOCAL
            else _connect_remote(target, budget)
        )
    except TfCompatError:
        raise
    except Exception as error:
        raise TpuError(
            f"The TPU {target.tpu!r} cannot be used ({type(error).__name__}: {error}). Check "
            "that it is healthy and that no other process uses it, or restart it."
        ) from error


def _connect_local(target: Target) -> _Started:
    vm.require_ready()
    if not capabilities().tpu_vm:
        raise TpuError(
            f"TensorFlow {capabilities().tensorflow} cannot use a TPU VM's own chips. Install the "
            "tensorflow-tpu distribution."
        )

    from tfcompat._devices.tpu import resolvers

    try:
        return _initialised(target.tpu, resolvers.resolver(*target))
    except Exception as error:
        cause = vm.diagnosis(error, resolvers.sees_local_chips())
        if cause is None:
            raise
        raise cause from error


def _connect_remote(target: Target, budget: contact.TimeBudget) -> _Started:
    if not target.is_name:  # Before TensorFlow, whose import alone takes seconds.
        contact.require_answer(target.tpu, budget)

    from tfcompat._devices.tpu import resolvers

    if target.is_name:
        look_up = resolvers.name_service(*target)
        resolver, address = budget.wait_for(look_up, "The Cloud TPU API")
        contact.require_answer(address, budget)
    else:
        resolver, address = resolvers.resolver(*target), target.tpu
    contact.require_same_release(address, budget)
    master = address.partition(",")[0]
    if not budget.wait_for(lambda: resolvers.has_chips(master), f"The TPU at {master}"):
        raise TpuError(
            f"A TensorFlow worker answers at {master}, but it has no TPU. Check the address, and "
            "on Colab or Kaggle choose a TPU runtime."
        )
    return _initialised(address, resolver)


def _initialised(address: str, resolver: Resolver) -> _Started:
    from tfcompat._platform import tpu_hosts
    from tfcompat._platform.generations import runtime

    topology, strategy = runtime.start_tpu(resolver)
    tpu_hosts.master_of(strategy)  # Later, a failure of the Cloud API would have no explanation.
    return address, resolver, topology, strategy
