"""Choose, make and enter strategies."""

from __future__ import annotations

import contextlib
import logging
import threading
from typing import Any, Iterator

from tfcompat._common.state import Part, PerThread, state
from tfcompat._devices import replica_count
from tfcompat._errors import DeviceError, InputError, UnsupportedError
from tfcompat._platform import seeds
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import all_of
from tfcompat._platform.protocols import Strategy
from tfcompat._platform.tf import has, tf

logger = logging.getLogger("tfcompat")

#: The strategy of this thread's innermost ``scope``, which may be one that TensorFlow cannot tell.
_entered: PerThread[Strategy | None] = PerThread(None)


class Strategies(Part):
    """The strategies that the program has asked for."""

    def __init__(self) -> None:
        self.mirrored: dict[tuple[str, ...], Strategy] = {}
        self.handed_out: list[Strategy] = []


class _Cluster(Part):
    outlives_reset = True  # A process can join only one.

    def __init__(self) -> None:
        self.joining = threading.Lock()
        self.strategy: Strategy | None = None


def _handed_out() -> list[Strategy]:
    return state.of(Strategies).handed_out


def best_local_kind() -> str:
    """``"gpu"`` if there is one, else ``"cpu"``."""
    return "gpu" if runtime.gpu_count() else "cpu"


def latest_kind() -> str | None:
    """The kind of device of the active strategy, else of the last new one that was handed out."""
    strategy = active() or next(reversed(_handed_out()), None)
    if strategy is None:
        return None
    if runtime.drives_tpu(strategy):
        return "tpu"
    if is_default(strategy):
        return best_local_kind()
    return "gpu" if "GPU" in strategy.extended.worker_devices[0].upper() else "cpu"


def on_workers() -> Strategy:
    """The strategy for the cluster in ``TF_CONFIG``."""
    cluster = state.of(_Cluster)
    with cluster.joining:
        if cluster.strategy is None:
            runtime.check_mode()
            logger.info("Waiting for the other workers in TF_CONFIG.")
            cluster.strategy = runtime.multi_worker()
    return cluster.strategy


def on_devices(kind: str, replicas: int | None) -> Any:
    """The strategy for some CPU devices or GPUs."""
    gpus = runtime.gpu_count()
    if kind == "cpu":
        devices = runtime.cpu_devices(replicas or 1)
    elif (replicas or 1) > gpus:
        raise DeviceError(
            f"Asked for {replicas or 1} GPU(s), but TensorFlow sees {gpus}. Check the driver, "
            'CUDA_VISIBLE_DEVICES and that the TensorFlow build supports GPUs, or use "cpu".'
        )
    else:
        devices = [f"/device:GPU:{index}" for index in range(replicas or gpus)]
    if len(devices) == 1 and (kind == "gpu" or not gpus):
        return runtime.default_strategy()  # TensorFlow places ops there by itself.
    mirrored = state.of(Strategies).mirrored
    with state.lock:
        if tuple(devices) not in mirrored:
            mirrored[tuple(devices)] = runtime.mirrored(devices)
    return mirrored[tuple(devices)]


def adopt(strategy: Strategy, replicas: int | None, description: str) -> Any:
    """Hand out a strategy that exists already."""
    _require_strategy(strategy)
    if replicas not in (None, strategy.num_replicas_in_sync):
        raise InputError(
            f"replicas={replicas} does not match {description}, which has "
            f"{strategy.num_replicas_in_sync}. Leave replicas and TFCOMPAT_REPLICAS out."
        )
    return hand_out(strategy, description)


def _require_strategy(value: object) -> None:
    if not runtime.is_strategy(value):
        raise InputError(
            f"Unknown device or strategy: {value!r}. Use a tf.distribute strategy, such as "
            'get_strategy("tpu"), get_strategy("gpu") or get_strategy("cpu") returns.'
        )


def hand_out(strategy: Strategy, description: str) -> Any:
    """Note and log a strategy that the user is about to get."""
    runtime.check_mode()
    runtime.prepare(strategy)
    replica_count.mark(strategy)
    if runtime.spans_workers(strategy):
        seeds.shuffle_with(runtime.cluster_name(strategy))
    with state.lock:
        is_new = strategy not in _handed_out()
        if is_new:
            _handed_out().append(strategy)
    if is_new:
        logger.info("Using %s: %d replica(s).", description, strategy.num_replicas_in_sync)
    return strategy


def is_default(strategy: Strategy) -> bool:
    """Whether this strategy is the absence of one."""
    return strategy is runtime.default_strategy()


def active() -> Any:
    """The strategy whose scope we are in, or ``None``."""
    if tf.distribute.has_strategy():
        return tf.distribute.get_strategy()
    return _entered.get()


def given_or_in_use(given: object) -> Any:
    """The strategy given, else the scope's, else the only one handed out, else the default."""
    strategy = active() if given is None else given
    if strategy is not None:
        _require_strategy(strategy)
        return strategy
    if len(_handed_out()) > 1:
        raise InputError(
            f"This program has {len(_handed_out())} strategies. Say which one to use: pass "
            "strategy=..., or make the call inside its strategy_scope."
        )
    return _handed_out()[0] if _handed_out() else runtime.default_strategy()


def for_plain_models() -> Any:
    """Give the strategy of a model with plain variables: the latest in use that makes such."""
    plain = [each for each in _handed_out() if runtime.variable_strategy(each) is not each]
    return plain[-1] if plain and active() in (None, *plain) else runtime.default_strategy()


def check_usable(strategy: Strategy) -> None:
    """Refuse an execution mode or a strategy that our steps cannot run on."""
    runtime.check_mode()
    if is_default(runtime.variable_strategy(strategy)) or runtime.spans_workers(strategy):
        return
    if not has.functions_span_hosts and runtime.is_tpu(strategy):
        if strategy.extended.num_hosts > 1:
            raise UnsupportedError(
                f"On TensorFlow {has.tensorflow}, a step on the cores of several hosts can hang. "
                "Use a TPU with one host, or upgrade to 2.3 or newer."
            )
    if len(strategy.extended.worker_devices) < strategy.num_replicas_in_sync:
        raise UnsupportedError(
            f"{type(strategy).__name__} has replicas on other machines that do not run in step "
            "with ours. Use MultiWorkerMirroredStrategy, or the devices of one machine."
        )


@contextlib.contextmanager
def scope(strategy: Strategy) -> Iterator[None]:
    """Enter a strategy's scope, with the patches that building under it needs."""
    outer = active()
    if outer is not None and outer is not strategy and tf.distribute.has_strategy():
        raise InputError(
            f"Another strategy's scope is active ({describe(outer)}), but this needs "
            f"{describe(strategy)}. Leave that scope first."
        )
    with contextlib.ExitStack() as stack:
        if _entered.get() is None:
            stack.enter_context(all_of(framework.scope_patches()))
        stack.enter_context(_entered.set_to(strategy))
        if not is_default(strategy):
            stack.enter_context(all_of(runtime.scope_patches(strategy)))
            if not tf.distribute.has_strategy():
                stack.enter_context(strategy.scope())
        yield


def describe(strategy: Strategy) -> str:
    """A strategy in words, for messages."""
    if is_default(strategy):
        return "the default strategy, on one device"
    return f"a {type(strategy).__name__} with {strategy.num_replicas_in_sync} replica(s)"
