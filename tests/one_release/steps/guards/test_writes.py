"""What a trace writes is no reason for another trace, unless the user then changes it."""

import types

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.keras import layers, scope


@pytest.fixture(autouse=True)
def one_device(clean_keras):
    with scope():
        yield


def run(step, *args, **options):
    return float(tfcompat.run_replica(step, args, reduce="sum", **options))


@pytest.mark.parametrize("replicas", [1, 2])
def test_steps_that_share_counters_and_a_mode(replicas):
    state, outputs, calls = types.SimpleNamespace(calls=0, mode=None), [], 0

    def step(x, mode):
        nonlocal calls
        calls, state.mode = calls + 1, mode
        state.calls += 1
        outputs.clear()
        outputs.append(tf.reduce_sum(x))
        return tf.add_n(outputs) * len(state.mode) / replicas

    strategy = tfcompat.get_strategy("cpu", replicas=replicas)
    for _ in range(3):
        for rows, mode in [(1, "train"), (2, "train"), (2, "test")]:
            assert run(step, np.ones(rows), mode, strategy=strategy) == rows * len(mode)
    assert calls == state.calls == 3 * replicas


def test_a_value_that_the_first_trace_has_set():
    class Lazy(layers.Layer):
        def build(self, shape):
            self.factor, self.built = 2.0, True

        def call(self, x):
            return x * self.factor * settings.setdefault("weight", 1.0)

    layer, settings = Lazy(), {}
    layer.factor = 7.0

    def step():
        return tf.reduce_sum(layer(tf.ones((1, 1))))

    assert [run(step), run(step)] == [2, 2]
    layer.factor = 7.0
    assert run(step) == 7
    settings["weight"] = 3.0
    assert run(step) == 21


def test_a_value_that_the_loop_and_the_step_both_set():
    flags, traces = {}, []

    def step():
        traces.append(1)
        first, flags["first"] = flags["first"], False
        return float(first)

    for _ in range(4):
        flags["first"] = True
        assert run(step) == 1
    assert len(traces) == 2


def test_python_that_the_graph_calls_gets_the_new_objects():
    def make(settings, log):
        def later():
            log.append(1)
            return np.float32(settings["weight"])

        return lambda: tf.compat.v1.py_func(later, [], tf.float32)

    log = []
    assert [run(make({"weight": weight}, log)) for weight in (1.0, 2.0)] == [1, 2]
    traces, settings = [], {"weight": 3.0}
    inner = make(settings, log)

    def step():
        traces.append(1)
        return inner()

    assert [run(step) for settings["weight"] in (3.0, 4.0)] == [3, 4] and len(traces) == 1
