"""Note which metrics a step updates, and read a metric outside a step."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from tfcompat._devices import strategies
from tfcompat._errors import InputError
from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Metric
from tfcompat._platform.replica_context import refuse_nesting
from tfcompat._platform.tf import as_python_number, nest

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


def read(metric: Metric, reset: bool) -> Any:
    """The metric's result, as floats and arrays."""
    if not isinstance(metric, framework.metric_class()):
        raise InputError(f"read_metric takes a Keras metric, not a {type(metric).__name__}.")
    refuse_nesting("read_metric")
    states = map(framework.tf_variable, metric.variables)
    strategy = next(filter(None, map(runtime.strategy_of, states)), None)
    with contextlib.nullcontext() if strategy is None else strategies.scope(strategy):
        result = runtime.metric_result(metric)
        values = runtime.evaluate(nest.flatten(result))
        if reset:
            framework.reset_metric(metric)
    return nest.pack_sequence_as(result, [as_python_number(value) for value in values])
