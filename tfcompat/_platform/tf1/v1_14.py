"""The runtime of 1.14, where batch norm's statistics cannot be read or set outside the scope."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator

from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Strategy, Variable
from tfcompat._platform.tf import private, tf
from tfcompat._platform.tf1.sessions import SessionRuntime

_in_scope = Patches(Span.SCOPE)
_values = private("distribute.values")


class EarlyRuntime(SessionRuntime):
    """Variables made in our scope get a subclass that enters it, as 1.15's do."""

    def scope_patches(self, strategy: Strategy) -> Iterator[Applied]:
        yield from super().scope_patches(strategy)
        yield _in_scope.applied(self)

    def _sum_destination(self, strategy: Strategy, value: object) -> Any:
        # Workers refuse a tensor as a destination.
        if isinstance(value, tf.Tensor) and self.spans_workers(strategy):
            return value.device or strategy.extended.worker_devices[0]
        return super()._sum_destination(strategy, value)

    def is_distributed(self, value: object) -> bool:
        return super().is_distributed(value) or isinstance(value, _values.TPUMirroredVariable)

    def is_mirrored(self, value: object) -> bool:
        return super().is_mirrored(value) or isinstance(value, _values.TPUMirroredVariable)

    @_in_scope.wrap(
        "tensorflow.python.distribute.mirrored_strategy:_create_mirrored_variable",
        reason="Distributed variables could not be read or set outside their scope.",
        when="not variables_enter_scope",
    )
    def _variables_outside_scope(
        self, create: Callable[..., Any], *args: object, **kwargs: object
    ) -> Any:
        variable = create(*args, **kwargs)
        mixin = self.mixin_for(variable)
        if mixin is not None and not isinstance(variable, mixin):
            variable._distribute_strategy = tf.distribute.get_strategy()
            variable.__class__ = _mixed(mixin, variable.__class__)
        return variable

    def mixin_for(self, variable: Variable) -> type | None:
        """The methods that this variable needs replaced."""
        return None if self.is_mirrored(variable) else ReplicaLocal


@functools.lru_cache(maxsize=None)
def _mixed(mixin: type, base: type) -> type:
    return type(base.__name__, (mixin, base), {})


def scope_of(variable: Variable) -> Applied:
    """The variable's strategy, unless we are under one."""
    if tf.distribute.has_strategy():
        return contextlib.nullcontext()
    return variable._distribute_strategy.scope()


class ReplicaLocal:
    """Serves ``get_weights``, ``set_weights`` and saving."""

    def assign(self: Any, *args: object, **kwargs: object) -> Any:
        with scope_of(self):
            return super().assign(*args, **kwargs)  # type: ignore[misc]

    def _as_graph_element(self: Any) -> Any:
        with scope_of(self):
            return tf.convert_to_tensor(super()._as_graph_element())  # type: ignore[misc]
