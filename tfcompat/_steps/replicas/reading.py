"""Read a metric outside a step."""

from __future__ import annotations

import contextlib
from typing import Any

from tfcompat._devices import strategies
from tfcompat._errors import InputError
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Metric
from tfcompat._platform.tf import as_python_number, nest
from tfcompat._steps.replicas.trace import refuse_nesting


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
