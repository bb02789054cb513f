"""Set-up and fixtures of the tests that run TensorFlow. Importing it starts the runtime."""

import functools
import gc
import importlib

import pytest

gc.disable()  # The imports make a million objects, and all of them stay.

import tensorflow as tf  # noqa: E402

import tfcompat  # noqa: E402
from tests.support import op_stacks  # noqa: E402
from tests.support.isolation import Zygote  # noqa: E402
from tests.support.tpu import shared  # noqa: E402
from tfcompat._common.state import state  # noqa: E402
from tfcompat._platform import seeds  # noqa: E402
from tfcompat._platform.tf import has  # noqa: E402

__all__ = ["clean_keras", "fresh", "records_stacks", "replicas", "unseeded"]

# What is loaded here is loaded once for all forks.
assert tf.keras.Model
for module in ("sklearn.datasets", "tfcompat._training.fit"):
    importlib.import_module(module)
if has.sessions:
    assert tf.contrib.tpu and tf.contrib.distribute
# Tracing makes many small objects, and each full collection would walk all of TensorFlow's.
gc.freeze()
gc.set_threshold(20_000)
gc.enable()
op_stacks.record(False)
_zygote = Zygote()
if shared.REAL:
    tfcompat.get_strategy("tpu")
else:
    shared.set_aside()
    tfcompat.get_strategy("cpu", replicas=8)


@pytest.fixture(autouse=True)
def records_stacks(request):
    wanted = request.path.name in op_stacks.RECORDED_IN
    op_stacks.record(wanted)
    return wanted


@pytest.fixture
def fresh(records_stacks):
    """``fresh(function, *args)`` runs it in a process whose runtime has not started."""
    return functools.partial(_zygote, op_stacks.call, records_stacks)


@pytest.fixture
def unseeded():
    """As if ``set_deterministic`` had never been called."""
    state.reset(seeds.Seeding)


@pytest.fixture(autouse=True)
def clean_keras():
    yield
    if seeds.is_portable():
        tfcompat.set_deterministic(0, ops=False)
    if not has.keras3:  # It keeps no graph, and would only spend time collecting garbage.
        tf.keras.backend.clear_session()


@pytest.fixture(params=[1, 8], ids=["one_device", "8_replicas"])
def replicas(request):
    return request.param
