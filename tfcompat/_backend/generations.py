"""One adapter per API generation, chosen by capability.

``runtime`` builds and runs graphs; ``framework`` is the Keras behind ``tf.keras``. Dropping a
generation is deleting its files and its branch here.
"""

from tfcompat._backend.keras_base import Keras
from tfcompat._backend.runtime_base import Runtime
from tfcompat._backend.tf import has


def _runtime() -> Runtime:
    if not has.keras_knows_strategies:
        from tfcompat._backend.tf1.v1_13 import OldestRuntime

        return OldestRuntime()
    if not has.variables_enter_scope:
        from tfcompat._backend.tf1.v1_14 import EarlyRuntime

        return EarlyRuntime()
    if has.sessions:
        from tfcompat._backend.tf1.sessions import SessionRuntime

        return SessionRuntime()
    from tfcompat._backend.tf2.functions import FunctionRuntime

    return FunctionRuntime()


def _keras(runtime: Runtime) -> Keras:
    if has.keras3:
        from tfcompat._backend.keras3.adapter import Keras3

        return Keras3(runtime)
    if has.train_step:
        from tfcompat._backend.keras2.adapter import Keras2

        return Keras2(runtime)
    if has.keras_knows_strategies:
        from tfcompat._backend.stepless.adapter import SteplessKeras

        return SteplessKeras(runtime)
    from tfcompat._backend.tf1.keras_1_13 import OldestKeras

    return OldestKeras(runtime)


runtime = _runtime()
framework = _keras(runtime)
