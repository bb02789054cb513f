"""One adapter for each generation, chosen by capability.

``runtime`` builds and runs graphs; ``framework`` is the Keras behind ``tf.keras``. No other module
imports a generation's package, except an older generation that builds on it.
"""

from __future__ import annotations

import importlib
from typing import Any, Sequence

from tfcompat._platform.keras_base import Keras
from tfcompat._platform.runtime_base import Runtime
from tfcompat._platform.tf import has

#: From the newest to the oldest: an adapter, and the capability from which on it serves.
_RUNTIMES = (
    ("tf2.functions.FunctionRuntime", not has.sessions),
    ("tf1.sessions.SessionRuntime", has.variables_enter_scope),
    ("tf1.v1_14.EarlyRuntime", has.keras_knows_strategies),
    ("tf1.v1_13.OldestRuntime", True),
)
_FRAMEWORKS = (
    ("keras3.adapter.Keras3", has.keras3),
    ("keras2.adapter.Keras2", has.train_step),
    ("stepless.adapter.SteplessKeras", not has.sessions),
    ("tf1.keras_1_14.SessionKeras", has.keras_knows_strategies),
    ("tf1.keras_1_13.OldestKeras", True),
)


def _newest_that_serves(rows: Sequence[tuple[str, bool]]) -> Any:
    module, _, name = next(path for path, serves in rows if serves).rpartition(".")
    return getattr(importlib.import_module(f"tfcompat._platform.{module}"), name)


runtime: Runtime = _newest_that_serves(_RUNTIMES)()
framework: Keras = _newest_that_serves(_FRAMEWORKS)(runtime)
