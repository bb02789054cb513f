"""Set-up and fixtures of the tests that run TensorFlow. Importing it starts the runtime."""

import gc

import pytest
import tensorflow as tf

import tfcompat
from tests.support.isolation import Zygote
from tests.support.tpu import shared
from tfcompat._backend import seeds
from tfcompat._backend.tf import has
from tfcompat._common.state import state

__all__ = ["clean_keras", "fresh", "replicas", "unseeded"]

assert tf.keras.Model  # Loads Keras, once for all forks.
if has.sessions:
    assert tf.contrib.tpu and tf.contrib.distribute
# Tracing makes many small objects, and each full collection would walk all of TensorFlow's.
gc.freeze()
gc.set_threshold(20_000)
_zygote = Zygote()
if shared.REAL:
    tfcompat.get_strategy("tpu")
else:
    shared.set_aside()
    tfcompat.get_strategy("cpu", replicas=8)


@pytest.fixture
def fresh():
    """``fresh(function, *args)`` runs it in a process whose runtime has not started."""
    return _zygote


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
