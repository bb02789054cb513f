"""One TPU for many tests: the emulated one in a process of its own, or a real one in this."""

import contextlib
import functools
import importlib
import os

import tensorflow as tf

from tests.support.isolation import Zygote
from tests.support.offline.sitecustomize import save_coverage
from tfcompat._platform.tf import has

REAL = os.environ.get("TFCOMPAT_TEST_TPU") == "1"
#: A real TPU multiplies matrices in bfloat16.
TOLERANCE = 3e-2 if REAL else 1e-4

_process = None
_open = contextlib.ExitStack()


def set_aside():
    """Fork the TPU's process, before this one's runtime starts."""
    global _process
    _process = Zygote(keep=True)


def on_tpu(test):
    """Run this test where ``strategy_scope()`` finds a TPU. Its arguments must be picklable."""

    @functools.wraps(test)
    def send(**arguments):
        _process(_run, test.__module__, test.__name__, arguments)

    return test if REAL else send


@functools.lru_cache(maxsize=None)
def _chip():
    from tests.support.tpu import chip

    return _open.enter_context(chip.remote(cores=4))


def _run(module, name, arguments):
    _chip()
    try:
        getattr(importlib.import_module(module), name).__wrapped__(**arguments)
    finally:
        save_coverage()  # This process outlives pytest.
        if not has.keras3:
            tf.keras.backend.clear_session()
