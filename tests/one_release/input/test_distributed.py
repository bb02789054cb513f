"""Datasets that the user has distributed, on one machine and on real workers on loopback."""

import functools
import itertools
import logging
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.one_release.devices.test_cluster import in_cluster
from tests.support import reference
from tests.support.keras import RATE, assert_close, fit, scope, softmax_regression
from tests.support.marks import later_lines, newest_line
from tfcompat._platform.tf import has
from tfcompat._training.feeders import host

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


def cut(rows, sizes):
    """The numbers of the rows in batches of those sizes."""
    return np.split(np.asarray(rows)[: sum(sizes)], np.cumsum(sizes)[:-1])


def in_batches(parts, *columns):
    numbers = tf.constant(np.concatenate(parts))
    ends = tf.constant(np.cumsum([0, *map(len, parts)]))

    def batch(at):
        rows = tf.reshape(numbers[ends[at] : ends[at + 1]], [-1])
        return tuple(tf.gather(column, rows) for column in columns)

    return tf.data.Dataset.range(len(parts)).map(batch)


def test_replicas_batches_of_any_size_and_kind_are_joined_in_order():
    text = np.array([str(row).encode() for row in range(46)], object)
    videos = np.arange(46 * 4.0, dtype="float16").reshape(46, 1, 2, 1, 2, 1)
    parts = cut(range(46), [3, 3, 4, 1, 0, 2, 0, 0, 5, 0, 7])
    dataset = in_batches(parts, text, videos, Y > 0).map(lambda a, b, c: ({"a": a, "b": b}, c))
    with scope(2) as strategy:
        found = list(tfcompat.batches(from_function(strategy, lambda _: dataset)))
    assert [len(y) for _, y in found] == [6, 5, 2, 5, 7]
    assert np.concatenate([x["a"] for x, _ in found]).tolist() == text[:25].tolist()
    assert np.array_equal(np.concatenate([x["b"] for x, _ in found]), videos[:25])
    assert np.array_equal(np.concatenate([y for _, y in found]), Y[:25] > 0)


def test_a_replicas_batch_is_refused_though_the_next_makes_up_for_its_missing_rows():
    x, y = (in_batches(cut(range(8), sizes), Y) for sizes in ([3, 5], [5, 3]))
    with scope(2) as strategy:
        data = from_function(strategy, lambda _: tf.data.Dataset.zip((x, y)))
    with pytest.raises(tfcompat.InputError, match=r"3.*5"):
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
    # TensorFlow 1.15 shards this Dataset by its batches, and not by its files.
    expected = [[own, list(range(46)) if has.sessions else own] for own in shares]
    assert fresh(in_cluster, work, ["worker"] * len(sizes)) == expected


def train_on_shares_that_part(folder, number):
    """Each worker's loop reads on by itself, beyond the place where the other's has to stop."""
    sizes = [[2] * 9 + [1] + [2] * 12 + [0] + [2] * 20, [2] * 15 + [3] + [2] * 18]
    shares = [cut(np.arange(at, 200, 2) % 46, each) for at, each in enumerate(sizes)]
    steps = [np.concatenate(parts) for parts in itertools.zip_longest(*shares, fillvalue=Y[:0])]
    model, strategy = softmax_regression(None), tfcompat.get_strategy()
    data = from_function(strategy, lambda _: in_batches(shares[number], X, Y))

    def expected(count):
        weights = START
        for step in (steps * 2)[:count]:
            weights = reference.sgd_epoch(weights, X[step], Y[step], len(step), RATE)
        return weights

    with mock.patch.object(host, "GROUP_SECONDS", 1e6):
        fit(model, data, epochs=2)
        assert_close(model.get_weights(), expected(2 * len(steps)))
        rows = np.concatenate(steps)
        outputs = reference.probabilities(model.get_weights(), X[rows])
        assert_close(tfcompat.predict_dataset(model, data), outputs)
        model.set_weights(START)
        for epochs in (2, 5):  # The second call resumes among the batches that were left over.
            with mock.patch.object(logging.getLogger("tfcompat"), "warning") as warn:
                fit(model, data, epochs=epochs, steps_per_epoch=13, checkpoint=folder / "run")
            assert not warn.called
        assert_close(model.get_weights(), expected(65))


@newest_line
def test_shares_whose_batches_differ_in_size_here_and_there(fresh, tmp_path):
    fresh(in_cluster, functools.partial(train_on_shares_that_part, tmp_path))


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
