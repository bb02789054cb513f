"""When ``run_replica`` traces a step again, and what it lets go of."""

import functools
import gc
import types
import weakref

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.keras import layers, scope
from tfcompat import run_replica

FACTOR = 1.0


@pytest.fixture(autouse=True)
def one_device(clean_keras):
    with scope():
        yield


def run(step, *args):
    return float(run_replica(step, args, reduce="sum"))


class Scaler:
    def __init__(self, factor, traces):
        self.factor, self.traces = factor, traces

    def scale(self, x):
        self.traces.append(1)
        return x * self.factor

    def step(self, x):
        return self.scale(x)


def scale(traces, factor, x):
    traces.append(1)
    return x * factor


def as_lambda(traces):
    return lambda factor: lambda x: scale(traces, factor, x)


def as_default(traces):
    return lambda factor: lambda x, factor=factor: scale(traces, factor, x)


def as_partial(traces):
    return lambda factor: functools.partial(scale, traces, factor)


def as_method(traces):
    scaler = Scaler(0, traces)

    def make(factor):
        scaler.factor = factor
        return scaler.step

    return make


def as_global(traces):
    def make(factor):
        global FACTOR
        FACTOR = factor
        return lambda x: scale(traces, FACTOR, x)

    return make


def as_mutated(traces):
    settings = {"factors": [np.zeros((), "float32")]}

    def make(factor):
        settings["factors"][0][...] = factor
        return lambda x: scale(traces, settings["factors"][0], x)

    return make


@pytest.mark.parametrize(
    "form", [as_lambda, as_default, as_partial, as_method, as_global, as_mutated]
)
def test_traced_once_for_the_same_values_and_never_stale(form):
    traces = []
    make = form(traces)
    assert [run(make(2.0), x) for x in (1.0, 2.0, 3.0)] == [2, 4, 6]
    assert len(traces) == 1
    assert [run(make(factor), 1.0) for factor in (5.0, 2.0, 5.0)] == [5, 2, 5]
    assert len(traces) == 2


def test_two_steps_that_count_their_traces_in_one_place():
    traces = []
    for _ in range(3):
        assert run(lambda x: scale(traces, 2, x), 1.0) == 2
        assert run(lambda x: scale(traces, 3, x), 1.0) == 3
    assert len(traces) == 2


def test_static_arguments_and_shapes_select_the_program():
    def step(x, power):
        return tf.reduce_sum(x**power) * int(x.shape[0])

    assert [run(step, np.full(n, 2.0), power) for n, power in [(1, 2), (1, 3), (2, 3)]] == [
        4,
        8,
        32,
    ]


def test_a_step_that_keeps_changing_is_reported(caplog):
    assert [run(lambda step: step * 1.0, index) for index in range(12)] == list(range(12))
    assert caplog.text.count("compiled the same step") == 1


def test_dead_models_are_let_go():
    def train():
        x = tf.keras.Input((2,))
        model, optimizer = tf.keras.Model(x, layers.Dense(1)(x)), tf.keras.optimizers.SGD(0.1)

        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(model(x))
            variables = model.trainable_variables
            optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))

        run_replica(step, batch=np.ones((2, 2)))
        model.compile("sgd", "mse")
        tfcompat.fit_dataset(model, np.ones((2, 2)), np.ones(2), verbose=0)
        return weakref.ref(model)

    model = train()
    gc.collect()
    assert model() is None


def test_a_class_that_a_library_made_still_has_the_users_methods():
    scaler = types.new_class("Made", (Scaler,))(2.0, [])
    for scaler.factor in (2.0, 3.0):
        assert run(lambda x: scaler.step(x), 1.0) == scaler.factor


def test_freezing_a_layer_is_noticed():
    x = tf.keras.Input((2,))
    model = tf.keras.Model(x, layers.Dense(1)(layers.Dense(1)(x)))
    for trainable, count in [(True, 4), (False, 2), (True, 4)]:
        model.layers[1].trainable = trainable
        assert run(lambda: len(model.trainable_variables)) == count
