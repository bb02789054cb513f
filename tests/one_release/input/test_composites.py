"""Ragged and sparse tensors, SciPy's matrices, and HDF5 datasets."""

from unittest import mock

import h5py
import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import FEW, RATE, assert_close, fit, layers, scope, softmax_regression
from tests.support.marks import later_lines, main_lines, newest_line
from tfcompat._input import composites, sources
from tfcompat._platform.tf import has

RANDOM = np.random.RandomState(0)
X = (RANDOM.rand(22, 6) * (RANDOM.rand(22, 6) > 0.6)).astype("float32")
Y = RANDOM.rand(22, 1).astype("float32")
ROWS = [row[: index % 5].tolist() for index, row in enumerate(RANDOM.rand(22, 4))]
START = np.linspace(-1, 1, 6)[:, None]


def descended(features, weights, size):
    """An epoch of SGD on a linear model."""
    for start in range(0, len(Y), size):
        x, y = features[start : start + size], Y[start : start + size]
        weights = weights - 0.1 * 2 * x.T @ (x @ weights - y) / len(x)
    return weights


def sparse_tensor():
    return tf.SparseTensor(np.argwhere(X), X[X != 0], X.shape)


class Linear(tf.keras.Model):
    """A linear model on features that it computes from its input."""

    def __init__(self, features, size):
        super().__init__()
        self.features = features
        self.dense = layers.Dense(1, use_bias=False)
        self.dense.build((None, size))

    def call(self, x):
        return tf.matmul(self.features(x), tf.convert_to_tensor(self.dense.kernel))


def ragged_features(x):
    return tf.stack([tf.reduce_sum(x, 1), tf.cast(x.row_lengths(), tf.float32) / 4], 1)


KINDS = {
    "ragged": (
        lambda: tf.ragged.constant(ROWS),
        ragged_features,
        np.array([[sum(row), len(row) / 4] for row in ROWS]),
    ),
    "sparse": (sparse_tensor, lambda x: tf.sparse.to_dense(x), X),
}


@main_lines
@pytest.mark.skipif(has.sessions, reason="Keras 1.x builds a subclass on dense placeholders")
@pytest.mark.parametrize("replicas", [1, pytest.param(FEW, marks=newest_line)])
@pytest.mark.parametrize("kind", KINDS)
def test_tensors_alone_and_in_a_dataset(kind, replicas):
    make, features, table = KINDS[kind]
    start = START[: table.shape[1]]
    with scope(replicas):
        model = Linear(features, len(start))
        model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    expected = descended(table, start, 5)  # The last batch has fewer rows than there are replicas.
    for data in [(make(), Y), (tf.data.Dataset.from_tensor_slices((make(), Y)),)]:
        model.set_weights([start])
        fit(model, *data, batch_size=5)
        assert_close(model.get_weights(), [expected])
    assert_close(tfcompat.predict_dataset(model, make()), table @ expected)
    loss = tfcompat.evaluate_dataset(model, *data, batch_size=11)["loss"]
    assert_close([loss], [np.mean((table @ expected - Y) ** 2)])


class Product(layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight(name="kernel", shape=(6, 1))

    def compute_output_shape(self, shape):
        return (shape[0], 1)

    def call(self, x):
        return tf.sparse.sparse_dense_matmul(x, tf.convert_to_tensor(self.kernel))


@pytest.mark.parametrize("replicas", [1, pytest.param(2, marks=later_lines)])
def test_a_matrix_stays_sparse_for_a_sparse_input(replicas, monkeypatch):
    with scope(replicas):
        x = tf.keras.Input((6,), sparse=True)
        model = tf.keras.Model(x, Product()(x))
        model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    monkeypatch.setattr(scipy.sparse.csr_matrix, "toarray", lambda _: pytest.fail("It is dense."))
    matrix = scipy.sparse.csr_matrix(X)
    loader = ((matrix[at : at + 8], Y[at : at + 8]) for at in range(0, 22, 8))
    for data in [(scipy.sparse.coo_matrix(X), Y), (loader,), (sparse_tensor(), Y)]:
        model.set_weights([START])
        fit(model, *data, batch_size=8 if data[1:] else None)
        assert_close(model.get_weights(), [descended(X, START, 8)])


def test_shuffled_batches_keep_their_rows_together():
    nested = [[[index] * length for length in range(index % 3)] for index in range(22)]
    data = {"nested": tf.ragged.constant(nested), "sparse": sparse_tensor()}
    seen = []
    for x, numbers in tfcompat.batches(data, np.arange(22), batch_size=5, shuffle=True):
        assert x["nested"].to_list() == [nested[number] for number in numbers]
        sparse = composites.on_host(x["sparse"])
        dense = scipy.sparse.coo_matrix((sparse.values, sparse.indices.T), sparse.shape).toarray()
        assert np.array_equal(dense, X[numbers])
        seen += numbers.tolist()
    assert sorted(seen) == list(range(22)) != seen


@main_lines
def test_a_custom_step_takes_and_returns_them():
    nested = [[[float(index)] * length for length in range(index % 3)] for index in range(7)]
    (batch,) = tfcompat.batches(tf.ragged.constant(nested))
    with scope(2):
        found = tfcompat.run_replica(lambda x: x * 2, batch=batch, reduce="concat")
        sums = tfcompat.run_replica(lambda x: tf.reduce_sum(x.values), batch=sparse_tensor())
    assert found.to_list() == [[[2 * v for v in cell] for cell in row] for row in nested]
    assert_close([float(each) for each in sums], [X[:11].sum(), X[11:].sum()])


@main_lines
@pytest.mark.skipif(has.sessions, reason="Keras 1.x builds a subclass on dense placeholders")
def test_ragged_predictions():
    class Doubling(tf.keras.Model):
        def call(self, x):
            return x * 2

    with scope():
        model = Doubling()
    rows = [[float(index)] * (index % 4) for index in range(22)]
    data = tf.data.Dataset.from_tensor_slices(tf.ragged.constant(rows)).batch(4)
    assert tfcompat.predict_dataset(model, data).to_list() == [[2 * v for v in r] for r in rows]


@main_lines
@pytest.mark.parametrize("shuffle", [False, True])
def test_hdf5_is_read_a_batch_at_a_time(tmp_path, monkeypatch, shuffle):
    monkeypatch.setattr(sources, "READ_BYTES", 1)
    tfcompat.set_deterministic(3, ops=False)
    x, y = reference.data(40)
    model, sizes, read = softmax_regression(), [], h5py.Dataset.__getitem__

    def counted(dataset, rows):
        sizes.append(len(read(dataset, rows)))
        return read(dataset, rows)

    with h5py.File(tmp_path / "rows.h5", "w") as file:
        file["x"], file["y"] = x, y
        with mock.patch.object(h5py.Dataset, "__getitem__", counted):
            options = {"batch_size": 8, "validation_split": 0.25, "shuffle": shuffle}
            history = fit(model, file["x"], file["y"], **options).history
    assert max(sizes) == 8 and sum(sizes) == 80
    order = np.random.RandomState([3, 0, 0, 0]).permutation(30) if shuffle else np.arange(30)
    weights = reference.sgd_epoch(reference.initial_weights(), x[order], y[order], 8, RATE)
    assert_close(model.get_weights(), weights)
    assert_close(history["val_loss"], [reference.scores(weights, x[30:], y[30:])["loss"]])
