"""One adapter per API generation, chosen by capability.

``runtime`` builds and runs graphs; ``framework`` is the Keras behind ``tf.keras``. Dropping a
generation is deleting its files and its branch here.
"""

from tfcompat._adapters.base import Runtime
from tfcompat._adapters.keras.base import Keras
from tfcompat._tf import has


def _runtime() -> Runtime:
    if not has.keras_knows_strategies:
        from tfcompat._adapters.tf1.v1_13 import OldestRuntime

        return OldestRuntime()
    if not has.variables_enter_scope:
        from tfcompat._adapters.tf1.v1_14 import EarlyRuntime

        return EarlyRuntime()
    if has.sessions:
        from tfcompat._adapters.tf1.sessions import SessionRuntime

        return SessionRuntime()
    from tfcompat._adapters.tf2.functions import FunctionRuntime

    return FunctionRuntime()


def _keras(runtime: Runtime) -> Keras:
    if has.keras3:
        from tfcompat._adapters.keras.keras3 import Keras3

        return Keras3(runtime)
    if has.train_step:
        from tfcompat._adapters.keras.keras2 import Keras2

        return Keras2(runtime)
    if has.keras_knows_strategies:
        from tfcompat._adapters.keras.stepless import SteplessKeras

        return SteplessKeras(runtime)
    from tfcompat._adapters.keras.v1_13 import OldestKeras

    return OldestKeras(runtime)


runtime = _runtime()
framework = _keras(runtime)
