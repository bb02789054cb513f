"""Note which metrics a step updates."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework
from tfcompat._platform.patching import (
    Patches,
    Span,
)
from tfcompat._platform.protocols import Metric

patches = Patches(Span.TRACE)


@patches.wrap(
    "<Metric>.__getattribute__",
    reason="The loop must know which metrics a step updates.",
    on=lambda: [framework.metric_class()],
)
def _note_updated_metrics(get: Callable[..., Any], metric: Metric, name: str) -> Any:
    value = get(metric, name)
    replica = replica_context.current() if name == "update_state" else None
    if replica is None:
        return value
    replica.metrics.append(metric)
    if replica.follower:
        with contextlib.suppress(AttributeError):  # It is just being made, and has none yet.
            replica.follower.note_variables(metric.variables)
    return value
