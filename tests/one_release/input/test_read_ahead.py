"""A loader works while a step runs, wherever that changes no result. Nothing here is timed."""

import collections
import os
import threading
import types

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import RATE, assert_close, fit, layers, scope, softmax_regression
from tests.support.marks import main_lines, newest_line
from tfcompat._input.sources import source_of

X, Y = reference.data(40)
LEVEL = 0


class Loader(tf.keras.utils.Sequence):
    def __init__(self, before=lambda index: None):
        super().__init__()
        self.before = before

    def __len__(self):
        return 10

    def __getitem__(self, index):
        self.before(index)
        return X[4 * index :][:4], Y[4 * index :][:4]


def calling(function):
    """A model whose step calls a Python function on its batch."""

    def call(x):
        result = tf.compat.v1.py_func(function, [x], tf.float32)
        result.set_shape(x.shape)
        return result

    with scope():
        x = tf.keras.Input((5,))
        hidden = layers.Lambda(call, output_shape=(5,))(x)
        model = tf.keras.Model(x, layers.Dense(1, kernel_initializer="ones")(hidden))
        model.compile("sgd", "mse")
    return model


class Watcher(tf.keras.callbacks.Callback):
    def __init__(self, look=lambda batch: None):
        super().__init__()
        self.look = look

    def on_train_batch_end(self, batch, logs=None):
        self.look(batch)


@main_lines
@pytest.mark.parametrize("watched", [False, True])
def test_a_batch_is_loaded_in_this_thread_during_the_step_before(watched):
    loaded, overlaps, threads = threading.Event(), [], set()

    def step(x):
        if np.allclose(x, X[16:20]):
            overlaps.append(loaded.wait(20))
        return x

    def load(index):
        threads.add(threading.current_thread())
        if index == 5:
            loaded.set()

    fit(calling(step), Loader(load), callbacks=[Watcher()] * watched)
    assert overlaps == [True] and threads == {threading.current_thread()}


@newest_line
@pytest.mark.parametrize("drawing", ["step", "callback"])
def test_the_global_generators_give_each_the_same_draws(drawing):
    def generator():
        for start in range(0, 40, 4):
            yield X[start : start + 4] + np.random.rand(), Y[start : start + 4]

    def trained(workers):
        model = calling(lambda x: x + np.float32(np.random.rand() if drawing == "step" else 0))
        watchers = [Watcher(lambda _: drawing == "callback" and np.random.rand())]
        start = model.get_weights()
        fit(model, generator, callbacks=watchers, workers=0)  # Tracing may draw too.
        model.set_weights(start)
        np.random.seed(0)
        fit(model, generator, callbacks=watchers, workers=workers)
        return [weight.tobytes() for weight in model.get_weights()]

    assert trained(1) == trained(0)


@main_lines
def test_a_loader_that_a_callback_steers_or_that_reads_the_model_is_not_ahead():
    model, order, seen = softmax_regression(), [], []
    fit(model, Loader(lambda i: order.append(i)), callbacks=[Watcher(lambda i: order.append(i))])
    assert order == np.repeat(range(10), 2).tolist()
    model.set_weights(reference.initial_weights())
    fit(model, Loader(lambda _: seen.append(model.get_weights())))
    for index, weights in enumerate(seen):
        rows = slice(4 * index)
        assert_close(weights, reference.sgd_epoch(seen[0], X[rows], Y[rows], 4, RATE))


def set_level(batch):
    global LEVEL
    LEVEL = batch + 1


def by_a_global():
    return set_level, lambda: LEVEL


def by_a_closure():
    level = 0

    def write(batch):
        nonlocal level
        level = batch + 1

    return write, lambda: level


def by_a_view():
    whole = np.zeros(2, "int32")
    one, other = whole[1:], whole[::-1]
    return lambda batch: one.fill(batch + 1), lambda: other[0]


def by_an_attribute_of(holder):
    holder.level = 0
    return lambda batch: setattr(holder, "level", batch + 1), lambda: holder.level


def by_a_deque():
    levels = collections.deque([0])
    return lambda batch: levels.append(batch + 1), lambda: levels[-1]


def by_one_of_many_records():
    records = [{"level": 0} for _ in range(5000)]
    last = records[-1]
    return lambda batch: last.update(level=batch + 1), lambda: records[-1]["level"]


def by_the_environment():
    return lambda batch: os.environ.update(LEVEL=str(batch + 1)), lambda: int(os.getenv("LEVEL"))


STEERING = {
    **{way.__name__: way for way in (by_a_global, by_a_closure, by_a_view, by_a_deque)},
    **{way.__name__: way for way in (by_one_of_many_records, by_the_environment)},
    "by_a_class": lambda: by_an_attribute_of(type("Config", (), {})),
    "by_a_module": lambda: by_an_attribute_of(types.ModuleType("config")),
    "by_a_function": lambda: by_an_attribute_of(lambda: None),
}


@newest_line
def test_a_loader_sees_what_the_last_batchs_callback_has_set(monkeypatch):
    monkeypatch.setenv("LEVEL", "0")
    model = softmax_regression()
    for name, way in STEERING.items():
        set_level(-1)
        (write, read), seen = way(), []
        loader = Loader(lambda _, read=read, seen=seen: seen.append(read()))
        steering = tf.keras.callbacks.LambdaCallback(
            on_batch_end=lambda batch, logs, write=write: write(batch)
        )
        fit(model, loader, callbacks=[steering])
        assert seen == list(range(10)), name


def test_sharing_only_code_and_numbers_is_no_reason_to_wait():
    def reading(index):
        return np.sum([LEVEL, index])

    assert source_of(Loader(reading), batch_size=None).may_read_ahead([Watcher(reading)])


def test_an_error_comes_after_the_batches_before_it():
    model = softmax_regression()
    with pytest.raises(ZeroDivisionError):
        fit(model, Loader(lambda index: 1 // (index - 6)), callbacks=[Watcher()])
    expected = reference.sgd_epoch(reference.initial_weights(), X[:24], Y[:24], 4, RATE)
    assert_close(model.get_weights(), expected)
    with pytest.raises(tfcompat.InputError, match="worker_timeout must be"):
        fit(model, Loader(), worker_timeout=0)
