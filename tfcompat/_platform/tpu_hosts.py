"""Where a strategy's TPU is. For one that has a name, its resolver asks the Cloud API each time."""

from __future__ import annotations

import weakref

from tfcompat._common.state import Part, state
from tfcompat._platform.protocols import Resolver, Strategy
from tfcompat._platform.tf import tf


class _Masters(Part):
    def __init__(self) -> None:
        self.by_resolver: weakref.WeakKeyDictionary[Resolver, str] = weakref.WeakKeyDictionary()


def master_of(strategy: Strategy) -> str:
    """The address of the TPU's first host; empty unless the strategy is for a remote TPU."""
    resolver = getattr(getattr(strategy, "extended", strategy), "_tpu_cluster_resolver", None)
    if resolver is None:
        return ""
    known = state.of(_Masters).by_resolver
    if resolver not in known:
        known[resolver] = tf.compat.as_str(resolver.master())
    return known[resolver]
