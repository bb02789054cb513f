"""A Dataset's batches reach a TPU's cores and a cluster's workers without passing through Python."""

from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.one_release.devices.test_cluster import in_cluster
from tests.support import reference, traffic
from tests.support.keras import RATE, assert_close, fit, layers, scope, softmax_regression
from tests.support.marks import only_on
from tests.support.tpu.shared import REAL, TOLERANCE, on_tpu
from tfcompat._platform.tf import has
from tfcompat._training.feeders import host

pytestmark = [
    only_on("2.4", "2.8"),
    pytest.mark.skipif(not has.loops_across_machines, reason="such loops need 2.4"),
]
START, STEPS, ROWS = reference.initial_weights(), 100, 2000
#: A batch of these has 48,000 bytes. The last one is short, and divides among no replicas.
X, Y = reference.data(STEPS * ROWS - ROWS + 7)
X, Y = X.astype("float32"), Y.astype("int32")
BATCH_BYTES = X[:ROWS].nbytes + Y[:ROWS].nbytes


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


def trained(weight=1):
    """A weight that all classes share acts as a factor of the learning rate."""
    return reference.sgd_epoch(
        reference.sgd_epoch(START, X, Y, ROWS, RATE * weight), X, Y, ROWS, RATE * weight
    )


@on_tpu
def test_a_tpu_reads_its_dataset_itself():
    model, data = softmax_regression(None), batched()
    for weight, options in [(1, {}), (0.5, {"class_weight": dict.fromkeys(range(3), 0.5)})]:
        with long_groups():
            counts = traffic_of_two_epochs(model, data, **options)
        print("=", counts)
        assert_close(model.get_weights(), trained(weight), TOLERANCE)
        # One call times a step. Each epoch then has one for the full batches, and one for the last.
        assert counts["calls"] == 5
        assert counts["fetched"] < 1.1 * BATCH_BYTES  # The first batch is checked.
        assert REAL or BATCH_BYTES < counts["network"] < 4 * BATCH_BYTES
    weights = model.get_weights()
    with long_groups(), traffic.counted() as counts:
        scores = tfcompat.evaluate_dataset(model, data)
    assert_close(scores, reference.scores(weights, X, Y), TOLERANCE)
    assert counts["fetched"] < 1.1 * BATCH_BYTES
    outputs = tfcompat.predict_dataset(model, data, steps=3)
    assert_close(outputs, reference.probabilities(weights, X[: 3 * ROWS]), TOLERANCE)


class Watcher(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        pass


@on_tpu
def test_a_batch_stays_on_the_tpu_when_each_takes_a_call(tmp_path):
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
    model, found = softmax_regression(None), {}
    with long_groups():
        found["dataset"] = traffic_of_two_epochs(model, batched())
        assert_close(model.get_weights(), trained())
        halves = dict.fromkeys(range(3), 0.5)
        found["class_weight"] = traffic_of_two_epochs(model, batched(), class_weight=halves)
        assert_close(model.get_weights(), trained(0.5))
        found["arrays"] = traffic_of_two_epochs(model, X, y=Y, batch_size=ROWS)
        assert_close(model.get_weights(), trained())

        # The workers part only after their calls have become long, and train on neither's batches.
        other = np.where(np.arange(len(Y)) == 50 * ROWS, (Y + number) % 3, Y)
        for data, message in [
            (batched(y=other), "have read different batches"),
            (batched().take(50 + number), r"have \[9\d000, 9\d000\] rows"),
        ]:
            model.set_weights(START)
            with pytest.raises(tfcompat.InputError, match=message):
                fit(model, data)
            seen = slice(2 * ROWS)
            assert_close(
                model.get_weights(), reference.sgd_epoch(START, X[seen], Y[seen], ROWS, RATE)
            )

    # One worker would make shorter calls than the other.
    with mock.patch.object(host, "GROUP_STEPS", (7, 30)[number]):
        model.set_weights(START)
        fit(model, batched(), epochs=2)
    assert_close(model.get_weights(), trained())
    return found


def test_workers_compare_their_batches_once_a_call(fresh):
    for found in fresh(in_cluster, count_in_cluster):
        print("=", found)
        # Two calls time a step. Each epoch then has two calls, and an exchange at its end.
        assert [counts["exchanges"] for counts in found.values()] == [8] * 3
        assert found["arrays"]["calls"] == 8 + 6
        for counts in (found["dataset"], found["class_weight"]):
            assert counts["calls"] == 8 + 6 + 6  # One more gathers the batches.
            assert counts["fetched"] < 1.1 * BATCH_BYTES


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


def test_workers_that_exchange_other_shapes_in_each_step(fresh):
    for weights in fresh(in_cluster, varying_exchanges):
        assert_close(weights, varying_exchanges(None))
