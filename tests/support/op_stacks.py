"""TensorFlow notes the Python stack in each op that it makes, for use in error messages.

Under pytest the stack is deep, and this takes up to a third of the time that tracing takes. Most
tests give every op one short stack instead. The graphs are the same either way.
"""

import types
from concurrent.futures import ThreadPoolExecutor

from tensorflow.python.framework import ops
from tensorflow.python.util import tf_stack

#: These modules run TensorFlow as it comes. ``check_tpu`` reads the stacks to name a line.
RECORDED_IN = (
    "test_warnings.py",
    "test_conventions.py",
    "test_check_tpu.py",
    "test_examples.py",
    "test_manual.py",
    "test_pins.py",
)

with ThreadPoolExecutor(1) as _thread:
    _short = _thread.submit(tf_stack.extract_stack).result()
_shortcut = types.SimpleNamespace(**{**vars(tf_stack), "extract_stack": lambda *_, **__: _short})


def record(wanted):
    ops.tf_stack = tf_stack if wanted else _shortcut


def call(wanted, function, *args):
    """For another process, which must be told."""
    record(wanted)
    return function(*args)
