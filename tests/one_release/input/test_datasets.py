"""A Dataset's batches stay in the graph, and the odd ones among them come back to the host."""

import concurrent.futures
import contextlib
import time
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import (
    FEW,
    RATE,
    assert_close,
    copies,
    fit,
    layers,
    scope,
    softmax_regression,
)
from tests.support.logs import warnings_in
from tests.support.marks import main_lines
from tfcompat._input.batch import Batch
from tfcompat._platform.tf import has
from tfcompat._training.feeders import host

X, Y = reference.data(60)


@pytest.fixture(autouse=True)
def long_groups(monkeypatch):
    """However slow the machine is."""
    monkeypatch.setattr(host, "GROUP_SECONDS", 1e6)


def generated(batches, dtypes=(tf.float32, tf.int64)):
    """It knows neither its length nor any shape."""
    return tf.data.Dataset.from_generator(lambda: iter(batches), dtypes)


def cut(sizes):
    ends = np.cumsum(sizes)
    return [(X[end - size : end], Y[end - size : end]) for size, end in zip(sizes, ends)]


def trained_on(batches):
    weights = reference.initial_weights()
    for x, y in batches:
        weights = reference.sgd_epoch(weights, x, y, len(x), RATE) if len(x) else weights
    return weights


def test_the_host_sees_only_the_first_batch_of_each_call():
    model, data = softmax_regression(), tf.data.Dataset.from_tensor_slices((X, Y))
    timing_calls = 0 if has.sessions else 1  # A first call of one step tells how long steps take.
    with mock.patch.object(Batch, "of_columns", side_effect=Batch.of_columns) as seen:
        fit(model, data.batch(7).repeat(), steps_per_epoch=6, epochs=2)
        assert seen.call_count == 2 + timing_calls
        outputs = tfcompat.predict_dataset(model, data.batch(7))
        assert seen.call_count == 3 + 2 * timing_calls
    assert_close(model.get_weights(), trained_on((cut([7] * 8 + [4]) * 2)[:12]))
    assert_close(outputs, reference.probabilities(model.get_weights(), X))


@pytest.mark.parametrize("replicas", [1, pytest.param(FEW, marks=main_lines)])
def test_short_and_empty_batches_anywhere(replicas):
    batches = cut([5, 7, 8, 2, 1, 9, 0, 6, 4, 0, 16, 2])
    model = softmax_regression(replicas)
    fit(model, generated(batches), epochs=2)
    weights = trained_on(batches * 2)
    assert_close(model.get_weights(), weights)
    assert_close(
        tfcompat.evaluate_dataset(model, generated(batches)), reference.scores(weights, X, Y)
    )
    outputs = tfcompat.predict_dataset(model, generated(batches), steps=8)
    assert_close(outputs, reference.probabilities(weights, X[:38]))


@pytest.mark.parametrize("replicas", [1, pytest.param(FEW, marks=main_lines)])
def test_a_dataset_that_prefetches_is_read_no_further_than_asked(replicas):
    model, data = softmax_regression(replicas), generated(cut([5, 7, 8, 0, 2, 9, 29])).prefetch(2)
    weights = reference.initial_weights()
    assert_close(tfcompat.evaluate_dataset(model, data), reference.scores(weights, X, Y))
    outputs = tfcompat.predict_dataset(model, data, steps=6)
    assert_close(outputs, reference.probabilities(weights, X[:31]))


def test_a_faulty_batch_is_refused_after_those_before_it_have_trained():
    model, batches = softmax_regression(), cut([4] * 5)
    with pytest.raises(tfcompat.InputError, match=r"different lengths: \[4, 1\]"):
        fit(model, generated([*batches, (X[:4], Y[:1]), *batches]))
    assert_close(model.get_weights(), trained_on(batches))


def failing_after(batches):
    def elements():
        yield from batches
        time.sleep(0.1)  # A step that did not wait for the next batch would end meanwhile.
        raise OSError("the disk is gone")

    return tf.data.Dataset.from_generator(elements, (tf.float32, tf.int64)).prefetch(2)


@pytest.mark.parametrize("replicas", [1, pytest.param(FEW, marks=main_lines)])
def test_an_error_in_the_data_comes_after_the_whole_update_of_each_sound_batch(replicas):
    model = softmax_regression(replicas)
    for count in (7, 2, 1, 4):
        batches = cut([8] * count)
        model.set_weights(reference.initial_weights())
        with pytest.raises(tf.errors.OpError, match="the disk is gone"):
            fit(model, failing_after(batches))
        for weight, wanted in zip(model.trainable_weights, trained_on(batches)):
            found = copies(tfcompat.get_strategy("cpu", replicas=replicas), weight)
            assert_close(found, [wanted] * replicas)


@pytest.mark.skipif(has.sessions, reason="a session never reads during a training step")
def test_a_step_that_fails_runs_no_further_batch():
    model, batches = softmax_regression(), cut([4] * 5)
    with pytest.raises(tf.errors.InvalidArgumentError, match="label value of 9"):
        fit(model, generated([*batches, (X[:4], [9] * 4), *batches]).prefetch(2))
    assert_close(model.get_weights(), trained_on(batches))


@pytest.mark.skipif(has.sessions, reason="its Datasets cannot read the model's variables")
def test_a_dataset_that_reads_a_weight_sees_each_update():
    model, weights = softmax_regression(), reference.initial_weights()
    bias = model.trainable_weights[-1]
    data = tf.data.Dataset.from_tensor_slices((X.astype("float32"), Y)).batch(6)
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False  # They may prefetch.
    fit(model, data.map(lambda x, y: (x + 9 * bias[0], y)).with_options(options))
    for x, y in cut([6] * 10):
        weights = reference.sgd_epoch(weights, x + 9 * weights[-1][0], y, 6, RATE)
    assert_close(model.get_weights(), weights)


@pytest.mark.skipif(has.sessions, reason="its caches are read in another way")
def test_a_dataset_that_ends_before_its_stated_length(tmp_path):
    def cached(rows):
        data = tf.data.Dataset.from_tensor_slices((X[:rows], Y[:rows])).batch(4)
        return data.cache(str(tmp_path / "cache"))

    assert len(list(cached(40))) == 10
    model = softmax_regression()
    fit(model, cached(60), epochs=2)  # It says that it has 15 batches, and gives the file's 10.
    assert_close(model.get_weights(), trained_on(cut([4] * 10) * 2))


def doubling(shape, **options):
    with scope():
        x = tf.keras.Input(shape, **options)
        return tf.keras.Model(x, layers.Lambda(lambda v: v * 2)(x))


def test_lengths_that_change_after_a_while():
    batches = [np.arange(2.0 * length).reshape(2, length) for length in (3, 3, 3, 5, 4, 4, 1)]
    found = tfcompat.predict_dataset(doubling((None,)), generated(batches, tf.float32))
    assert found.to_list() == [row for batch in batches for row in (2 * batch).tolist()]


def test_a_large_id_is_noticed_in_any_batch(caplog):
    tfcompat.set_deterministic(0, ops=False)
    ids = tf.data.Dataset.from_tensor_slices(np.array([1, 2, 3, 2**24 + 1, 4, 2**31])[:, None])
    assert len(tfcompat.predict_dataset(doubling((1,)), ids.batch(1))) == 6
    (warning,) = warnings_in(caplog)
    assert "16777217 would be rounded" in warning
    with pytest.raises(tfcompat.InputError, match="2147483648 does not fit"):
        tfcompat.predict_dataset(doubling((1,), dtype="int32"), ids.batch(1))


def test_portable_draws_are_those_of_arrays():
    def trained(*data):
        tfcompat.set_deterministic(5, ops=False, portable=True)
        with scope():
            x = tf.keras.Input((5,))
            model = tf.keras.Model(x, layers.Dense(1)(layers.Dropout(0.5)(x)))
            model.compile("sgd", "mse")
        fit(model, *data, batch_size=8, epochs=2)
        return model.get_weights()

    assert_close(trained(tf.data.Dataset.from_tensor_slices((X, Y))), trained(X, Y), 1e-6)


def test_batches_are_the_users_to_change():
    data = tf.data.Dataset.from_tensors(np.ones((2, 3), "float32")).repeat(2)
    for batch in tfcompat.batches(data):
        assert type(batch) is np.ndarray and batch.sum() == 6
        batch[:] = 0


class Watcher(tf.keras.callbacks.Callback):
    def on_batch_end(self, batch, logs=None):
        pass

    on_train_batch_end = on_batch_end


@main_lines
@pytest.mark.parametrize("rate", [0.0, 0.5])
def test_a_callback_that_sees_each_batch_changes_no_draw(rate):
    def trained(*callbacks_of_each_call):
        tf.keras.backend.clear_session()
        tfcompat.set_deterministic(5, ops=False)
        with scope():
            x = tf.keras.Input((5,))
            model = tf.keras.Model(x, layers.Dense(1)(layers.Dropout(rate)(x)))
            model.compile("sgd", "mse")
        for callbacks in callbacks_of_each_call:
            fit(model, tf.data.Dataset.from_tensor_slices((X, Y)).batch(8), callbacks=callbacks)
        return model.get_weights()

    assert_close(trained([], [Watcher()], []), trained([], [], []), 1e-6)


@main_lines
def test_a_dataset_on_another_device():
    model = softmax_regression(FEW)
    with tf.device("/device:CPU:1"):
        data = tf.data.Dataset.from_tensor_slices((X, Y)).batch(8)
    fit(model, data)
    assert_close(model.get_weights(), trained_on(cut([8] * 7 + [4])))


@main_lines
def test_threads_that_predict_with_one_model_each_get_their_own_rows():
    model, graph = doubling((1,)), tf.compat.v1.get_default_graph()
    session = tf.compat.v1.keras.backend.get_session() if has.sessions else None

    def predicted(first):
        with contextlib.ExitStack() as stack:
            if session:
                stack.enter_context(graph.as_default())
                stack.enter_context(session.as_default())
            rows = np.arange(first, first + 400, dtype="float32")[:, None]
            data = tf.data.Dataset.from_tensor_slices(rows).batch(2)
            return tfcompat.predict_dataset(model, data).ravel().tolist()

    predicted(0)
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        found = list(threads.map(predicted, (0, 1000)))
    assert found == [list(range(0, 800, 2)), list(range(2000, 2800, 2))]
