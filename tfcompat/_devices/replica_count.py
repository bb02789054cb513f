"""Have a strategy give its number of replicas as an ``int`` that can be told from any other."""

from __future__ import annotations

import functools
from typing import Any

from tfcompat._platform.protocols import Strategy


class ReplicaCount(int):
    """A number that would be 1 on one device. Whatever is computed from it is a plain number."""

    #: Keras 3 takes the type of a number without this, and knows no subclass.
    dtype = int

    def __reduce__(self) -> Any:
        return int, (int(self),)

    def __array_ufunc__(
        self, ufunc: object, method: str, *inputs: object, **options: object
    ) -> Any:
        # NumPy 2 would take a subclass for an int64, and widen float32 for it.
        plain = (int(each) if isinstance(each, ReplicaCount) else each for each in inputs)
        return getattr(ufunc, method)(*plain, **options)


def mark(strategy: Strategy) -> None:
    """From now on, ``strategy.num_replicas_in_sync`` is a ``ReplicaCount`` unless it is 1."""
    count = strategy.num_replicas_in_sync
    if count > 1 and type(count) is int and hasattr(strategy, "extended"):
        strategy.extended.__class__ = _marking(strategy.extended.__class__)


@functools.lru_cache(maxsize=None)
def _marking(base: Any) -> type:
    count = property(lambda extended: ReplicaCount(base._num_replicas_in_sync.fget(extended)))
    members = {"_num_replicas_in_sync": count, "__module__": base.__module__}
    return type(base.__name__, (base,), members)
