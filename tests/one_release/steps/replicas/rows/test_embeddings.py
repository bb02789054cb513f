"""Sparse gradients reach clipping and the optimizer in the same slices as on one device."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support.coupling import Y, differing_layers, trained
from tests.support.keras import FEW, layers
from tests.support.logs import warnings_in
from tests.support.marks import later_lines
from tests.support.sums import both_sums
from tfcompat._platform.tf import has

PLAIN_FIT_CLIPS = has.sessions or has.train_step
pytestmark = [both_sums, pytest.mark.skipif(not PLAIN_FIT_CLIPS, reason="plain fit does not clip")]
WORDS = np.random.RandomState(4).randint(0, 5, (23, 3)).astype("int32")


def without_rows(table, words):
    return tf.gather(table, tf.range(3) // 2) * tf.cast(words[..., None], tf.float32)


def with_and_without_rows(table, words):
    return tf.gather(table, words) * tf.gather(
        table, tf.range(tf.shape(words, out_type=tf.int64)[1])
    )


def dense_as_well(table, words):
    return tf.gather(table, words) * table[1:4]


def tiled(table, words):
    return tf.gather(table, tf.tile(tf.range(3)[None], [tf.shape(words)[0], 1]))


def padded(table, words):
    return tf.gather(tf.concat([tf.zeros([1, 2]), table], 0), words)


def padded_with_and_without_rows(table, words):
    return with_and_without_rows(tf.concat([tf.zeros([1, 2]), table], 0), words)


def in_a_branch(table, words):
    return tf.cond(
        tf.reduce_sum(table**2) > 0,
        lambda: with_and_without_rows(table, words),
        lambda: 2 * with_and_without_rows(table, words),
    )


class Lookup(layers.Layer):
    def __init__(self, function):
        super().__init__(name=function.__name__)
        self.look_up = lambda table, words: function(table, words)

    def build(self, _):
        self.table = self.add_weight(
            name="table", shape=(5, 2), dtype="float32", initializer="ones"
        )

    def call(self, words):
        return tf.reshape(self.look_up(tf.convert_to_tensor(self.table), words), [-1, 6])


def compare(functions):
    def build():
        words = tf.keras.Input((3,), dtype="int32")
        found = [layers.Dense(2, "tanh")(Lookup(each)(words)) for each in functions]
        model = tf.keras.Model(words, layers.add(found) if found[1:] else found[0])
        model.compile(tf.keras.optimizers.SGD(1.0, clipnorm=0.01), "mse")
        return model

    plain, _ = trained(build, 0, WORDS, Y)
    model, _ = trained(build, FEW, WORDS, Y)
    assert differing_layers(model, plain) == []


def test_lookups_with_and_without_rows_stay_split(caplog):
    compare([without_rows, with_and_without_rows, dense_as_well, tiled, padded])
    assert warnings_in(caplog) == []


@later_lines
@pytest.mark.parametrize("function", [padded_with_and_without_rows, in_a_branch])
def test_slices_that_cannot_be_told_apart_make_the_step_run_whole(function, caplog):
    compare([function])
    assert ["without rows" in each for each in warnings_in(caplog)] == [True]
