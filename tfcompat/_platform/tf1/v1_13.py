"""The runtime of 1.13, whose strategies are a preview that Keras knows little about."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from tfcompat._errors import UnsupportedError
from tfcompat._platform.protocols import Resolver, Strategy, Variable
from tfcompat._platform.runtime_base import Feature
from tfcompat._platform.tf import private, tf
from tfcompat._platform.tf1 import autograph_1_13, conversion_strategy
from tfcompat._platform.tf1.conversion_strategy import ConversionStrategy
from tfcompat._platform.tf1.v1_14 import EarlyRuntime, ReplicaLocal, scope_of

_values = private("distribute.values")


class OldestRuntime(EarlyRuntime):
    """1.13's spellings."""

    tpu_description = "contrib's resolver, then keras_to_tpu_model inside fit_dataset"
    mirrored_description = "tf.contrib.distribute.MirroredStrategy"

    def gpu_count(self) -> int:
        if not tf.test.is_built_with_cuda():
            return 0
        devices = private("client.device_lib").list_local_devices()
        return sum(device.device_type == "GPU" for device in devices)

    def _sum_by_copying(self) -> Any:
        return private("distribute.cross_device_ops").ReductionToOneDeviceCrossDeviceOps()

    def multi_worker(self) -> Any:
        raise UnsupportedError(
            "TF_CONFIG describes several workers, but TensorFlow 1.13 has no "
            'MultiWorkerMirroredStrategy. Upgrade, or ask for "gpu" or "cpu" to train on one.'
        )

    def default_strategy(self) -> Any:
        module = private("distribute.distribution_strategy_context")
        return module._get_default_distribution_strategy()

    def run(self, strategy: Strategy, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        return strategy.extended.call_for_each_replica(function, args=args)

    def per_replica(self, strategy: Strategy, values: Sequence[Any]) -> Any:
        return _values.PerReplica(dict(zip(strategy.extended.worker_devices, values)))

    def components(self, strategy: Strategy, value: object) -> tuple[Any, ...]:
        return tuple(strategy.unwrap(value))

    def _converted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return autograph_1_13.converted(function)

    def mixin_for(self, variable: Variable) -> type:
        return _Mirrored if self.is_mirrored(variable) else _ReplicaLocal

    def start_tpu(self, resolver: Resolver) -> tuple[Any, Strategy]:
        return conversion_strategy.start(resolver)

    def is_strategy(self, value: object) -> bool:
        return isinstance(value, ConversionStrategy) or super().is_strategy(value)

    def drives_tpu(self, strategy: Strategy) -> bool:
        return isinstance(strategy, ConversionStrategy)

    def variable_strategy(self, strategy: Strategy) -> Strategy:
        return self.default_strategy() if self.drives_tpu(strategy) else strategy

    def obstacle(self, feature: Feature, strategy: Strategy) -> str | None:
        return conversion_strategy.LACKS[feature] if self.drives_tpu(strategy) else None

    def replica_number(self) -> Any:
        core = conversion_strategy.traced_core.get()
        return super().replica_number() if core is None else core


class _Readable:
    """Outside the scope a variable is looked up by the current device, which may have no copy."""

    _primary_var: Any

    def get(self, device: str | None = None) -> Any:
        if device is None and not tf.distribute.has_strategy():
            return self._primary_var
        return super().get(device)  # type: ignore[misc]


class _Mirrored(_Readable):
    """Can be assigned outside the scope, which ``set_weights`` and ``load_weights`` need."""

    def _assign_func(self: Any, *args: Any, **kwargs: Any) -> Any:
        assign = super()._assign_func  # type: ignore[misc]
        if tf.distribute.has_strategy():
            return assign(*args, **kwargs)
        with scope_of(self):
            return self._distribute_strategy.group(assign(*args, **kwargs))


class _ReplicaLocal(_Readable, ReplicaLocal):
    """Can be updated outside replicas, where Keras builds batch norm and metrics."""

    def assign_add(self, *args: object, **kwargs: object) -> Any:
        return self._target(super()).assign_add(*args, **kwargs)

    def assign_sub(self, *args: object, **kwargs: object) -> Any:
        return self._target(super()).assign_sub(*args, **kwargs)

    def _target(self, inherited: object) -> Any:
        in_replica = tf.distribute.has_strategy() and tf.distribute.get_replica_context()
        return inherited if in_replica else self._primary_var
