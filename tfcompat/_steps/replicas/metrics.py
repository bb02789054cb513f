"""Note which metrics a step updates."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework
from tfcompat._platform.patching import Applied, Patch, wrap
from tfcompat._platform.protocols import Metric


def patches() -> Iterator[Applied]:
    """The patch on all metrics."""
    yield wrap(Patch.NOTE_UPDATED_METRICS, _get_attribute, on=[framework.metric_class()])


def _get_attribute(get: Callable[..., Any], metric: Metric, name: str) -> Any:
    value = get(metric, name)
    replica = replica_context.current() if name == "update_state" else None
    if replica is None:
        return value
    replica.metrics.append(metric)
    if replica.follower:
        with contextlib.suppress(AttributeError):  # It is just being made, and has none yet.
            replica.follower.note_variables(metric.variables)
    return value
