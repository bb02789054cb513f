"""Forms of data that Keras 2's methods took."""

from __future__ import annotations

import collections.abc
import inspect
import math
from typing import Any, Callable, Iterator

import numpy as np

from tfcompat._common.state import temporarily
from tfcompat._platform.patching import Applied, Keras2Patch, wrap
from tfcompat._platform.tf import nest, tf


def patches() -> Iterator[Applied]:
    """Patches on the methods that take data."""
    yield wrap(Keras2Patch.LOOSE_DATA, _feed)
    yield wrap(Keras2Patch.LOGS_OF_ONE_BATCH, _on_batch)
    yield wrap(Keras2Patch.LISTS_IN_BATCHES, lambda tidy, it, batch: tidy(it, _as_tuples(batch)))
    yield wrap(Keras2Patch.LISTS_IN_ALL_BATCHES, lambda get, it: map(_as_tuples, get(it)))
    yield wrap(Keras2Patch.FLAT_LOGS, lambda get, it, logs: get(it, it._pythonify_logs(logs)))


def _feed(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(method).bind(*args, **kwargs)
    for name, value in call.arguments.items():
        if name == "validation_data" and isinstance(value, (list, tuple)):
            call.arguments[name] = tuple(map(_as_data, value))
        elif name in ("x", "y", "sample_weight", "validation_data"):
            call.arguments[name] = _as_data(value)
        elif "steps" in name and isinstance(value, (float, np.floating)):
            call.arguments[name] = math.ceil(value)
    return method(*call.args, **call.kwargs)


def _as_data(value: Any) -> Any:
    if isinstance(value, (list, tuple)) and value:
        first = nest.flatten(value[0])[:1]
        if first and np.isscalar(first[0]):
            return tf.constant(value) if isinstance(first[0], (str, bytes)) else np.array(value)
    is_keras_own = isinstance(value, (tf.keras.utils.Sequence, tf.data.Iterator))
    if isinstance(value, collections.abc.Iterator) and not is_keras_own:
        return (_as_tuples(batch) for batch in value)
    return value


def _as_tuples(batch: Any) -> Any:
    """``tf.data`` would take a list of inputs for one tensor."""
    if type(batch) not in (list, tuple):
        return batch
    is_numbers = batch and np.isscalar(nest.flatten(batch)[0]) and isinstance(batch, list)
    return np.array(batch) if is_numbers else tuple(map(_as_tuples, batch))


def _on_batch(
    method: Callable[..., Any], model: Any, *args: Any, reset_metrics: bool = True, **kwargs: Any
) -> Any:
    """Some versions of Keras 3 always reset the metrics, and others never do."""
    if reset_metrics:
        model.reset_metrics()
    with temporarily(model, reset_metrics=lambda: None):
        return method(model, *args, **kwargs)
