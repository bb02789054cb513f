"""Make a mean of per-batch values, such as the reported loss, the same on N replicas as on one."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator

from tfcompat._backend import replica_context
from tfcompat._backend.autograph import unconverted
from tfcompat._backend.generations import framework
from tfcompat._backend.patches import Applied, Patch, wrap
from tfcompat._backend.protocols import Metric
from tfcompat._backend.tf import dims, has, is_tensor, tf
from tfcompat._engine.replicas.sums import with_sums_scaled_up

_Mean = tf.keras.metrics.Mean


def patches() -> Iterator[Applied]:
    """Note which metrics a step updates, and weight what a ``Mean`` is given."""
    yield wrap(Patch.NOTE_UPDATED_METRICS, _get_attribute, on=[framework.metric_class()])
    yield wrap(Patch.MEAN_BY_SHARE, _update_reducer)


def _get_attribute(get: Callable[..., Any], metric: Metric, name: str) -> Any:
    value = get(metric, name)
    replica = replica_context.current() if name == "update_state" else None
    if replica is None:
        return value
    replica.metrics.append(metric)
    # Keras 2 binds the method when the metric is made, so the patch on the class misses it.
    if replica.averages and not has.keras3 and type(metric) is _Mean:
        return unconverted(lambda *args, **kwargs: _update_mean(value, *args, **kwargs))
    return value


def _update_reducer(update: Callable[..., Any], metric: Metric, *args: Any, **kwargs: Any) -> Any:
    bound = functools.partial(update, metric)
    if isinstance(metric, _Mean) and (has.keras3 or type(metric) is not _Mean):
        return _update_mean(bound, *args, **kwargs)
    return bound(*args, **kwargs)


def _update_mean(update: Callable[..., Any], values: Any, sample_weight: Any = None) -> Any:
    """A scalar stands for the batch, so a replica's counts by its share."""
    replica = replica_context.current()
    if replica and replica.averages and is_tensor(values) and dims(values) == []:
        values = with_sums_scaled_up(values, replica.share)
        if sample_weight is None:
            sample_weight = replica.share
    return update(values, sample_weight=sample_weight)
