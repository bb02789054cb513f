"""Datasets that the user has distributed, on one machine and on real workers on loopback."""

import functools

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.one_release.devices.test_cluster import in_cluster
from tests.support import reference
from tests.support.keras import RATE, assert_close, fit, scope, softmax_regression
from tests.support.marks import later_lines, newest_line
from tfcompat._platform.tf import has

pytestmark = pytest.mark.skipif(
    not has.variables_enter_scope, reason="strategies distribute Datasets from 1.15"
)

X, Y = reference.data(46)
START = reference.initial_weights()


def from_function(strategy, function):
    names = ("distribute_datasets_from_function", "experimental_distribute_datasets_from_function")
    return next(getattr(strategy, name) for name in names if hasattr(strategy, name))(function)


@later_lines
def test_on_one_machine():
    model, strategy = softmax_regression(2), tfcompat.get_strategy("cpu", replicas=2)
    examples = tf.data.Dataset.from_tensor_slices((X, Y))
    expected = reference.sgd_epoch(START, X, Y, 10, RATE)
    for data in (
        strategy.experimental_distribute_dataset(examples.batch(10)),
        from_function(strategy, lambda _: examples.batch(5)),
    ):
        model.set_weights(START)
        history = fit(model, data, validation_data=data).history
        assert_close(model.get_weights(), expected)
        assert_close(history["val_loss"], [reference.scores(expected, X, Y)["loss"]])
        assert [len(y) for _, y in tfcompat.batches(data)] == [10, 10, 10, 10, 6]
    assert_close(tfcompat.predict_dataset(model, data), reference.probabilities(expected, X))


def test_replicas_with_other_shapes_are_refused():
    with scope(2) as strategy:
        lengths = tf.data.Dataset.range(1, 5).map(lambda size: tf.ones([2, size]))
        data = from_function(strategy, lambda _: lengths)
    with pytest.raises(tfcompat.InputError, match="Pad them to one fixed length"):
        list(tfcompat.batches(data))


def train_on_shares(folder, shares, number):
    """Returns the rows that this worker has decoded in an epoch, for each way to distribute."""
    model, strategy, decoded, found = softmax_regression(None), tfcompat.get_strategy(), [], []
    files = [str(folder / str(index)) for index in range(len(shares))]

    def decode(text):
        decoded.append(int(text))
        return X[int(text)].astype("float32"), Y[int(text)].astype("int64")

    def rows(names):
        def parse(text):
            x, y = tf.compat.v1.py_func(decode, [text], [tf.float32, tf.int64])
            return tf.reshape(x, [5]), tf.reshape(y, [])

        return tf.data.TextLineDataset(names).map(parse)

    steps = [[row for share in shares for row in share[at : at + 4]] for at in range(0, 46, 4)]
    expected = START
    for step in filter(None, steps):
        expected = reference.sgd_epoch(expected, X[step], Y[step], len(step), RATE)
    data = from_function(strategy, lambda context: rows(files[context.input_pipeline_id]).batch(4))
    fit(model, data)
    found.append(list(decoded))
    assert_close(model.get_weights(), expected)
    scores = reference.scores(expected, X, Y)
    assert_close(tfcompat.evaluate_dataset(model, data), scores)
    order = [row for step in steps for row in step]
    assert_close(tfcompat.predict_dataset(model, data), reference.probabilities(expected, X[order]))
    assert np.concatenate([y for _, y in tfcompat.batches(data)]).tolist() == Y[order].tolist()

    data = strategy.experimental_distribute_dataset(rows(files).batch(4 * len(shares)))
    decoded.clear()
    assert_close(tfcompat.evaluate_dataset(model, data), scores)
    return [*found, decoded]


@newest_line
@pytest.mark.parametrize("sizes", [(29, 17), (17, 12, 8, 9)], ids=["two", "four"])
def test_each_worker_reads_only_its_share(fresh, tmp_path, sizes):
    shares = [part.tolist() for part in np.split(np.arange(46), np.cumsum(sizes)[:-1])]
    for index, share in enumerate(shares):
        (tmp_path / str(index)).write_text("\n".join(map(str, share)))
    work = functools.partial(train_on_shares, tmp_path, shares)
    assert fresh(in_cluster, work, ["worker"] * len(sizes)) == [[own, own] for own in shares]


def median_in_python(y, p):
    centre = tf.numpy_function(lambda rows: np.median(rows).astype("float32"), [y], tf.float32)
    return tf.reduce_mean((p - tf.reshape(centre, [])) ** 2)


def train_whole(number):
    with scope(None if number is not None else 1) as strategy:
        model = tf.keras.Sequential([tf.keras.layers.Dense(3, input_shape=(5,))])
        model.compile("sgd", median_in_python)
    model.set_weights(reference.initial_weights())
    x = X[:16].astype("float32")
    rows = tf.data.Dataset.from_tensor_slices((x, x))
    if number is None:
        model.fit(rows.batch(16), verbose=0)
    else:
        fit(model, from_function(strategy, lambda _: rows.shard(2, number).batch(8)))
    return model.get_weights()


@newest_line
def test_a_step_that_runs_whole_gets_the_rows_of_all_workers(fresh):
    for weights in fresh(in_cluster, train_whole):
        assert_close(weights, train_whole(None))
