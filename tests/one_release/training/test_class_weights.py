"""``class_weight`` on a Dataset, where the step's graph looks the weights up."""

from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.keras import FEW, assert_close, fit, layers, scope
from tests.support.marks import later_lines
from tfcompat._input.batch import Batch
from tfcompat._platform.tf import has
from tfcompat._steps.cache import ProgramCache
from tfcompat._training.feeders import host

pytestmark = pytest.mark.skipif(not has.seeds_count_random_ops, reason="there the host weighs")
WEIGHTS = {0: 2.0, 1: 3.0, -1: 0.0, 4: 0.25}
IDS = np.array([0, 1, 2, -1, 4, 5, 0, 4, 3, 1, 1, 7])
BY_ROW = np.array([WEIGHTS.get(each, 1.0) for each in IDS])
X = np.arange(1.0, 13.0, dtype="float32")[:, None]


def weighing(replicas=1, outputs=1):
    """A model that never changes, and whose loss is the mean of ``x`` times the weights."""
    with scope(replicas):
        x = tf.keras.Input((1,))
        dense = [layers.Dense(1, kernel_initializer="ones", name=f"o{n}") for n in range(outputs)]
        model = tf.keras.Model(x, [each(x) for each in dense] if outputs > 1 else dense[0](x))
        model.compile(tf.keras.optimizers.SGD(0.0), lambda y, p: p[:, 0])
    return model


def loss(model, *columns, weights=WEIGHTS):
    data = tf.data.Dataset.from_tensor_slices((X, *columns)).batch(4)
    return fit(model, data, class_weight=weights).history["loss"]


def test_each_kind_of_label():
    model, scores = weighing(), np.eye(8)[IDS]
    scores[IDS == 0] = 0.125  # Of equal scores, the first counts.
    for labels in (IDS.astype("int8"), IDS[:, None] + 0.4):
        assert_close(loss(model, labels), [np.mean(X[:, 0] * BY_ROW)])
    assert_close(loss(model, scores), [np.mean(X[:, 0] * np.where(IDS < 0, 1, BY_ROW))])
    assert_close(loss(model, IDS, X[:, 0]), [np.mean(X[:, 0] ** 2 * BY_ROW)])
    with pytest.raises(tfcompat.InputError, match="needs class numbers"):
        loss(model, IDS.astype(str))


@pytest.mark.parametrize("replicas", [1, pytest.param(FEW, marks=later_lines)])
def test_the_batches_stay_in_the_graph_and_other_weights_need_no_trace(monkeypatch, replicas):
    monkeypatch.setattr(host, "GROUP_SECONDS", 1e6)
    model = weighing(replicas)
    loss(model, IDS)
    with mock.patch.object(Batch, "of_columns", side_effect=Batch.of_columns) as seen:
        with mock.patch.object(ProgramCache, "replace", side_effect=AssertionError):
            found = loss(model, IDS, weights={1: 5.0})
    assert seen.call_count == 2  # The first batch of each call.
    assert_close(found, [np.mean(X[:, 0] * np.where(IDS == 1, 5, 1))])


@later_lines
def test_one_of_two_outputs():
    found = loss(weighing(outputs=2), (IDS, IDS), weights={"o1": WEIGHTS})
    assert_close(found, [np.mean(X[:, 0] * (1 + BY_ROW))])


@later_lines
def test_labels_whose_width_changes():
    batches = [(X[:4], np.eye(5)[[0, 1, 2, 4]]), (X[:4], np.array([[0.0], [1], [2], [4]]))] * 2
    data = tf.data.Dataset.from_generator(lambda: iter(batches), (tf.float32, tf.float32))
    found = fit(weighing(), data, class_weight=WEIGHTS).history["loss"]
    assert_close(found, [np.mean(X[:4, 0] * [2, 3, 1, 0.25])])
