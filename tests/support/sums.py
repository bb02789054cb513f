"""The two ways in which replicas add up their values.

tfcompat's own strategy for the CPU copies them to one device. GPUs and clusters use collective ops,
which demand more, and so does TensorFlow's default strategy for CPU devices on later releases.
"""

import contextlib
import functools
from unittest import mock

import pytest
import tensorflow as tf

from tests.support.marks import newest_line
from tfcompat._common.notices import Said
from tfcompat._common.state import state
from tfcompat._devices.strategies import Strategies
from tfcompat._platform.generations import runtime

_STRATEGIES = {}


@functools.lru_cache(maxsize=None)
def cpu_has_collectives():
    extended = tf.distribute.MirroredStrategy(runtime.cpu_devices(2)).extended
    return type(extended._cross_device_ops).__name__ == "CollectiveAllReduce"


@contextlib.contextmanager
def by_collectives():
    """Inside, ``strategy_scope("cpu")`` gives TensorFlow's default strategy."""
    with mock.patch.object(runtime, "mirrored", tf.distribute.MirroredStrategy):
        with mock.patch.object(state.of(Strategies), "mirrored", _STRATEGIES):
            yield


@pytest.fixture(params=["copied", pytest.param("collective", marks=newest_line)])
def each_kind_of_sum(request):
    if request.param == "collective" and not cpu_has_collectives():
        pytest.skip("this release has no collective ops between CPU devices")
    state.reset(Said)  # Each kind is to get the same warnings.
    with by_collectives() if request.param == "collective" else contextlib.nullcontext():
        yield


#: For ``pytestmark``: run the tests under both kinds.
both_sums = pytest.mark.usefixtures("each_kind_of_sum")
