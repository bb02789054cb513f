"""What cannot be split is still right, and the user hears where it is."""

import numpy as np
import tensorflow as tf

from tests.support.coupling import LOSSES, X, Y, differing_layers, network, trained
from tests.support.keras import FEW, assert_close, layers
from tests.support.logs import warnings_in
from tests.support.marks import main_lines, only_on
from tests.support.sums import both_sums
from tfcompat._platform.tf import has

pytestmark = both_sums


class Mixing(layers.Layer):
    def call(self, hidden):
        return tf.cumsum(tf.concat([hidden[1:], hidden[:1]], 0)) * 0.2


@only_on("1.13")
def test_layers_that_need_all_rows_get_a_warning(caplog):
    plain, _ = trained(lambda: network(Mixing()), 0, X, Y)
    model, _ = trained(lambda: network(Mixing()), 2, X, Y)
    assert differing_layers(model, plain) == []
    (warning,) = warnings_in(caplog)
    assert "StridedSlice" in warning and "takes all rows through" in warning


@only_on("1.13")
def test_a_branch_that_couples_rows(caplog):
    plain, _ = trained(lambda: network(loss=LOSSES["branch"]), 0, X, Y)
    model, _ = trained(lambda: network(loss=LOSSES["branch"]), 2, X, Y)
    assert differing_layers(model, plain) == []
    assert ["Sqrt" in each for each in warnings_in(caplog)] == [True] * has.sessions


def centred_in_python(y, p):
    centre = tf.compat.v1.py_func(lambda rows: np.median(rows, 0), [y], tf.float32)
    return tf.reduce_mean((p - y * tf.reshape(centre, [2])) ** 2)


@main_lines
def test_python_makes_the_step_run_whole_with_one_warning(caplog):
    plain, expected = trained(lambda: network(loss=centred_in_python), 0, X, Y, epochs=2)
    model, history = trained(lambda: network(loss=centred_in_python), FEW, X, Y, epochs=2)
    assert differing_layers(model, plain) == []
    assert_close(history["loss"], expected["loss"])
    (warning,) = warnings_in(caplog)
    assert "cannot be split" in warning and "PyFunc" in warning
    if has.train_step:
        assert f"{__file__}:{centred_in_python.__code__.co_firstlineno + 1}" in warning


class Remembering(layers.Dense):
    def call(self, x):
        self.size = tf.reduce_sum(self.kernel**2)
        centred = x - tf.reduce_mean(x, 0)  # The next replica has its turn here.
        return super().call(centred) * self.size


@only_on("1.13")
def test_a_tensor_in_an_attribute_is_not_taken_from_another_replica(caplog):
    plain, _ = trained(lambda: network(Remembering(2)), 0, X, Y)
    model, _ = trained(lambda: network(Remembering(2)), 2, X, Y)
    assert differing_layers(model, plain) == []
    assert ["attribute" in each for each in warnings_in(caplog)] == [True]
