"""A Dataset's batches reach a TPU and a cluster's workers without passing through Python."""

import contextlib
import functools
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.one_release.devices.test_cluster import in_cluster
from tests.one_release.devices.test_tpu_training import warnings
from tests.support import reference, traffic
from tests.support.gpus import two_devices_on_this_worker
from tests.support.keras import RATE, assert_close, fit, layers, scope, softmax_regression
from tests.support.marks import only_on, outside_ci
from tests.support.tpu.shared import REAL, TOLERANCE, on_tpu
from tfcompat._platform.tf import has
from tfcompat._training.feeders import host

pytestmark = [
    only_on("2.4", "2.8"),
    pytest.mark.skipif(not has.loops_across_machines, reason="such loops need 2.4"),
]
START, STEPS, ROWS = reference.initial_weights(), 24, 2000
X, Y = reference.data(STEPS * ROWS)
X, Y = X.astype("float32"), Y.astype("int32")
BATCH_BYTES = X[:ROWS].nbytes + Y[:ROWS].nbytes
#: A weight that all classes share acts as a factor of the learning rate.
HALVES = dict.fromkeys(range(3), 0.5)
#: With so many rows, the last batch is short, and divides among no replicas.
UNEVEN = len(Y) - ROWS + 7


def long_groups():
    """However slow the machine is."""
    return mock.patch.object(host, "GROUP_SECONDS", 1e6)


def batched(x=X, y=Y, rows=ROWS):
    return tf.data.Dataset.from_tensor_slices((x, y)).batch(rows)


def traffic_of_two_epochs(model, data, **options):
    """Those of a later call, which traces nothing."""
    fit(model, data, **options)
    model.set_weights(START)
    with traffic.counted() as counts:
        fit(model, data, epochs=2, **options)
    return counts


def trained(rate=RATE, rows=None, epochs=2):
    weights = START
    for _ in range(epochs):
        weights = reference.sgd_epoch(weights, X[:rows], Y[:rows], ROWS, rate)
    return weights


@on_tpu
def test_a_tpu_reads_its_dataset_itself():
    model = softmax_regression(None)
    with long_groups():
        counts = traffic_of_two_epochs(model, batched(), class_weight=HALVES)
    assert_close(model.get_weights(), trained(RATE / 2), TOLERANCE)
    assert counts["calls"] == 1 + 2  # One call times a step, and then each epoch takes one.
    assert counts["fetched"] < 1.1 * BATCH_BYTES  # The first of the 48 batches is checked.
    assert REAL or BATCH_BYTES < counts["network"] < 4 * BATCH_BYTES


@outside_ci
@on_tpu
def test_a_tpu_with_a_short_last_batch_and_in_inference(tmp_path):
    model, data = softmax_regression(None), batched(X[:UNEVEN], Y[:UNEVEN])
    for epochs in (1, 2):
        with warnings() as warn:
            fit(model, data, epochs=epochs, checkpoint=tmp_path / "run")
        assert not warn.called
    weights = trained(rows=UNEVEN)
    assert_close(model.get_weights(), weights, TOLERANCE)
    with traffic.counted() as counts:
        scores = tfcompat.evaluate_dataset(model, data)
    assert_close(scores, reference.scores(weights, X[:UNEVEN], Y[:UNEVEN]), TOLERANCE)
    assert counts["fetched"] < 1.1 * BATCH_BYTES
    outputs = tfcompat.predict_dataset(model, data, steps=3)
    assert_close(outputs, reference.probabilities(weights, X[: 3 * ROWS]), TOLERANCE)


@on_tpu
def test_an_error_on_the_tpus_host_comes_after_each_sound_batch():
    def checked(number, batch):
        size = 1 + 1500 * (number // 5)  # The error comes late, when a step could have ended.
        slow = tf.reduce_sum(tf.matmul(*[tf.ones([size, size])] * 2))
        with tf.control_dependencies([tf.debugging.assert_less(slow, 2.0, "torn file")]):
            return tuple(map(tf.identity, batch))

    model = softmax_regression(None)
    with long_groups(), pytest.raises(tf.errors.OpError, match="torn file"):
        fit(model, batched().enumerate().map(checked).prefetch(2))
    assert_close(model.get_weights(), trained(rows=5 * ROWS, epochs=1), TOLERANCE)


class Watcher(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        pass


@outside_ci
@on_tpu
def test_a_batch_stays_on_the_tpu_when_each_takes_a_call():
    model, data = softmax_regression(None), batched().take(10)
    counts = traffic_of_two_epochs(model, data, callbacks=[Watcher()])
    assert counts["calls"] == 20 and counts["fetched"] < 1.1 * BATCH_BYTES

    with scope(None):
        x = tf.keras.Input((1,))
        model = tf.keras.Model(x, layers.Dense(1)(x))
    ids = tf.data.Dataset.from_tensor_slices(np.array([1] * 12 + [2**24 + 1] * 4)[:, None])
    with pytest.raises(tfcompat.InputError, match="16777217 would be rounded"):
        tfcompat.predict_dataset(model, ids.batch(4))


def count_in_cluster(number):
    model = softmax_regression(None)
    with long_groups():
        counts = traffic_of_two_epochs(model, batched(), class_weight=HALVES)
        assert_close(model.get_weights(), trained(RATE / 2))
        with traffic.counted() as in_prediction:
            outputs = tfcompat.predict_dataset(model, batched().take(10))
        assert_close(outputs, reference.probabilities(model.get_weights(), X[: 10 * ROWS]))
        assert in_prediction["exchanges"] <= 5  # One of them compares the traces.
        # The workers part only after their calls have become long, and train on neither's batches.
        other = np.where(np.arange(len(Y)) == 15 * ROWS, (Y + number) % 3, Y)
        for data, message in [
            (batched(y=other), "have read different batches"),
            (batched().take(20 + number), r"have \[36000, 38000\] rows"),
        ]:
            model.set_weights(START)
            with pytest.raises(tfcompat.InputError, match=message):
                fit(model, data, class_weight=HALVES)
            assert_close(model.get_weights(), trained(RATE / 2, 2 * ROWS, epochs=1))
    return counts


def test_workers_compare_their_batches_once_a_call(fresh):
    for counts in fresh(in_cluster, count_in_cluster):
        # Two groups time a step. Each epoch then takes one, and an exchange at its end.
        assert counts["exchanges"] == 4 + 2
        assert counts["calls"] == 4 * 2 + 6  # One gathers a group's batches, and one runs them.
        assert counts["fetched"] < 1.1 * BATCH_BYTES


def train_at_two_paces(number):
    x, y, model = X[:UNEVEN], Y[:UNEVEN], softmax_regression(None)
    with long_groups(), mock.patch.object(host, "GROUP_STEPS", (7, 30)[number]):
        for data in ((x, y), (batched(x, y),)):
            model.set_weights(START)
            fit(model, *data, batch_size=ROWS if data[1:] else None, epochs=2)
            assert_close(model.get_weights(), trained(rows=UNEVEN))
        scores = tfcompat.evaluate_dataset(model, batched(x, y))
    assert_close(scores, reference.scores(trained(rows=UNEVEN), x, y))


@outside_ci
def test_workers_that_would_make_calls_of_other_lengths(fresh):
    fresh(in_cluster, train_at_two_paces)


def for_each_replica(strategy, x=X, y=Y):
    """The same steps as ``batched`` gives, from a function that makes each worker's batches."""

    def share(context):
        parts = batched(x, y, context.get_per_replica_batch_size(ROWS))
        here = context.num_replicas_in_sync // context.num_input_pipelines
        workers, number = context.num_input_pipelines, context.input_pipeline_id
        own = parts.enumerate().filter(lambda at, _: tf.equal(at // here % workers, number))
        return own.map(lambda _, part: part)

    return strategy.distribute_datasets_from_function(share)


@on_tpu
def test_a_tpu_joins_the_batches_of_its_cores_itself():
    model = softmax_regression(None)
    with long_groups():
        counts = traffic_of_two_epochs(model, for_each_replica(tfcompat.get_strategy()))
    assert_close(model.get_weights(), trained(), TOLERANCE)
    assert counts["calls"] == 1 + 2
    assert counts["fetched"] < 1.1 * BATCH_BYTES
    assert REAL or counts["network"] < 4 * BATCH_BYTES


def count_on_shares(devices, number):
    with two_devices_on_this_worker() if devices == 2 else contextlib.nullcontext():
        model = softmax_regression(None)
    data = for_each_replica(tfcompat.get_strategy())
    with long_groups():
        counts = traffic_of_two_epochs(model, data, class_weight=HALVES)
    assert_close(model.get_weights(), trained(RATE / 2))
    return counts


@pytest.mark.parametrize("devices", [1, pytest.param(2, marks=outside_ci)])
def test_a_workers_share_stays_in_the_graph(fresh, devices):
    for counts in fresh(in_cluster, functools.partial(count_on_shares, devices)):
        # Each of the four groups takes two, and the others begin the call and end the epochs.
        assert counts["exchanges"] == 4 * 2 + 7
        assert counts["fetched"] < 1.1 * BATCH_BYTES / 2


def varying_exchanges(number):
    """The rows that a mask picks are gathered, and their number changes from step to step."""

    def loss(y, p):
        picked = tf.boolean_mask(p, tf.reshape(y, [-1]) > 0)
        return tf.reduce_mean(tf.matmul(picked, picked, transpose_b=True) ** 2)

    with scope(1 if number is None else None):
        model = tf.keras.Sequential([layers.Dense(3, input_shape=(5,))])
        model.compile(tf.keras.optimizers.SGD(1e-3), loss)
    model.set_weights(START)
    data = batched(X[:640], Y[:640], 32)
    with long_groups():
        model.fit(data, verbose=0) if number is None else fit(model, data)
    return model.get_weights()


@outside_ci
def test_workers_that_exchange_other_shapes_in_each_step(fresh):
    for weights in fresh(in_cluster, varying_exchanges):
        assert_close(weights, varying_exchanges(None))
