"""Calls in several threads at once, as a hyperparameter search makes them."""

import concurrent.futures
import contextlib
import functools
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import RATE, assert_close, fit, layers, scope, softmax_regression
from tfcompat._platform.patching import sites
from tfcompat._platform.tf import has

X, Y = reference.data(22)
#: Some releases of Keras build all models in one graph, which is not safe for threads.
BUILDING = threading.Lock()


def own_graph():
    """Keras on 1.x keeps a session for each thread, which needs a graph of its own."""
    return tf.Graph().as_default() if has.sessions else contextlib.nullcontext()


def by_numpy(batch_size, epochs):
    weights = reference.initial_weights()
    for _ in range(epochs):
        weights = reference.sgd_epoch(weights, X, Y, batch_size, RATE)
    return weights


def built(*args, **kwargs):
    with BUILDING:
        return softmax_regression(*args, **kwargs)


def at_once(*tasks):
    def run(task):
        with own_graph():
            return task()

    with concurrent.futures.ThreadPoolExecutor(len(tasks)) as threads:
        return list(threads.map(run, tasks))


def test_each_thread_trains_as_numpy_does_and_no_patch_stays():
    before, ready = sites.patched_names(), threading.Barrier(3, timeout=60)
    methods = dict(vars(tf.keras.Model)), dict(vars(tf.GradientTape))

    def trial(replicas, batch_size):
        model = built(replicas)
        ready.wait()
        fit(model, X, Y, batch_size=batch_size, epochs=2)
        return model.get_weights()

    settings = [(1, 8), (2, 7), (2, 5)]
    found = at_once(*(functools.partial(trial, *each) for each in settings))
    for weights, (_, batch_size) in zip(found, settings):
        assert_close(weights, by_numpy(batch_size, epochs=2))
    assert sites.patched_names() == before
    assert (dict(vars(tf.keras.Model)), dict(vars(tf.GradientTape))) == methods


def test_plain_keras_is_untouched_while_another_thread_traces():
    tracing, looked = threading.Event(), threading.Event()

    class Waiting(tf.keras.Model):
        def train_step(self, data):
            tracing.set()
            looked.wait(60)
            return super().train_step(data)

    def plain():
        model = built()
        tracing.wait(60)
        try:
            has_step = hasattr(model, "train_step")
            model.fit(X, Y, batch_size=8, shuffle=False, verbose=0)
        finally:
            looked.set()
        return has_step, model.get_weights()

    _, (has_step, weights) = at_once(lambda: fit(built(2, cls=Waiting), X, Y), plain)
    assert has_step == has.train_step
    assert_close(weights, by_numpy(8, epochs=1))


class Noisy(tf.keras.utils.Sequence):
    """Other threads get their turn between its two draws."""

    def __len__(self):
        return 4

    def __getitem__(self, index):
        rows = np.random.choice(len(X), 6)
        time.sleep(0.02)
        return X[rows] + np.random.normal(size=(6, 5)), Y[rows]


@pytest.mark.parametrize("workers", [1, 2])
def test_threads_with_seeds_of_their_own_draw_as_they_do_alone(workers):
    def trial(seed, meet=lambda: None):
        tfcompat.set_deterministic(seed, ops=False, portable=True)
        meet()
        with BUILDING, scope():
            hidden = [layers.Dense(4, input_shape=(5,)), layers.Dropout(0.5)]
            model = tf.keras.Sequential([*hidden, layers.Dense(3, "softmax")])
            model.compile("sgd", "sparse_categorical_crossentropy")
        tfcompat.predict_dataset(model, X[:1])
        meet()
        fit(model, Noisy(), epochs=2, shuffle=True, workers=workers)
        return np.concatenate([weight.ravel() for weight in model.get_weights()])

    alone = [trial(seed) for seed in (1, 2)]
    meet = threading.Barrier(2, timeout=60).wait
    together = at_once(lambda: trial(1, meet), lambda: trial(2, meet))
    assert np.array_equal(together, alone) and not np.allclose(*alone)


def test_a_call_in_the_main_thread_seeds_all_threads_again():
    def order():
        return next(tfcompat.batches(np.arange(9), shuffle=True)).tolist()

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        thread.submit(tfcompat.set_deterministic, 1, ops=False).result()
        tfcompat.set_deterministic(2, ops=False)
        assert (
            thread.submit(order).result()
            == np.random.RandomState([2, 1, 0]).permutation(9).tolist()
        )


def test_custom_steps_in_threads():
    ready = threading.Barrier(2, timeout=60)

    def trial(factor):
        with scope(2) as strategy:
            ready.wait()
            return [
                float(
                    tfcompat.run_replica(
                        lambda x: factor * tf.reduce_sum(x),
                        batch=np.ones(n),
                        reduce="sum",
                        strategy=strategy,
                    )
                )
                for n in (4, 1, 5, 4)
            ]

    assert at_once(lambda: trial(2), lambda: trial(3)) == [[8, 2, 10, 8], [12, 3, 15, 12]]
