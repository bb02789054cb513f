"""A Dataset's batches stay in the graph, and the odd ones among them come back to the host."""

from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import FEW, RATE, assert_close, fit, layers, scope, softmax_regression
from tests.support.logs import warnings_in
from tests.support.marks import later_lines, main_lines
from tfcompat._backend.tf import has
from tfcompat._engine.input.datasets import Dataset
from tfcompat._engine.training import epoch

X, Y = reference.data(60)


@pytest.fixture(autouse=True)
def long_groups(monkeypatch):
    """However slow the machine is."""
    monkeypatch.setattr(epoch, "GROUP_SECONDS", 1e6)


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


@pytest.mark.skipif(has.sessions, reason="1.x runs one batch a call")
def test_the_host_sees_only_the_first_batch_of_each_call():
    model, data = softmax_regression(), tf.data.Dataset.from_tensor_slices((X, Y))
    with mock.patch.object(Dataset, "_batch", autospec=True, side_effect=Dataset._batch) as seen:
        fit(model, data.batch(7).repeat(), steps_per_epoch=6, epochs=2)
        assert seen.call_count == 3
        outputs = tfcompat.predict_dataset(model, data.batch(7))
        assert seen.call_count == 5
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


def test_a_faulty_batch_is_refused_after_those_before_it_have_trained():
    model, batches = softmax_regression(), cut([4] * 5)
    with pytest.raises(tfcompat.InputError, match=r"different lengths: \[4, 1\]"):
        fit(model, generated([*batches, (X[:4], Y[:1]), *batches]))
    assert_close(model.get_weights(), trained_on(batches))


def doubling(shape, **options):
    with scope():
        x = tf.keras.Input(shape, **options)
        return tf.keras.Model(x, layers.Lambda(lambda v: v * 2)(x))


@later_lines
def test_lengths_that_change_after_a_while():
    batches = [np.arange(2.0 * length).reshape(2, length) for length in (3, 3, 3, 5, 4, 4, 1)]
    found = tfcompat.predict_dataset(doubling((None,)), generated(batches, tf.float32))
    assert found.to_list() == [row for batch in batches for row in (2 * batch).tolist()]


@later_lines
def test_a_large_id_is_noticed_in_any_batch(caplog):
    tfcompat.set_deterministic(0, ops=False)
    ids = tf.data.Dataset.from_tensor_slices(np.array([1, 2, 3, 2**24 + 1, 4, 2**31])[:, None])
    assert len(tfcompat.predict_dataset(doubling((1,)), ids.batch(1))) == 6
    (warning,) = warnings_in(caplog)
    assert "16777217 would be rounded" in warning
    with pytest.raises(tfcompat.InputError, match="2147483648 does not fit"):
        tfcompat.predict_dataset(doubling((1,), dtype="int32"), ids.batch(1))


@later_lines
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
