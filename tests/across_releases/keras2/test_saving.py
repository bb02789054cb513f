"""After ``enable_keras2_behavior``, a model that is saved and loaded trains on as it would have."""

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import keras2_results as programs
from tests.support.keras import assert_close, layers
from tests.support.keras2_programs import STORED, X, Y, filled, line, nested
from tests.support.logs import warnings_in
from tests.support.marks import only_on
from tfcompat._common.state import state
from tfcompat._keras2 import switch
from tfcompat._platform.tf import has
from tfcompat._platform.versions import major_minor

on_keras3 = pytest.mark.skipif(not has.keras3, reason="Keras 2 does this by itself")
from_2_11 = pytest.mark.skipif(not has.optimizers_build_once, reason="it needs no patch")


def assert_trains_on_alike(model, others, *batch):
    expected = model.train_on_batch(*batch, return_dict=True)
    for other in others:
        logs = other.train_on_batch(*batch, return_dict=True)
        assert_close([logs[name] for name in expected], list(expected.values()))
        assert_close(other.get_weights(), model.get_weights())


@pytest.mark.skipif(not has.compute_loss, reason="the model is written for 2.8")
@pytest.mark.parametrize("path", ["a.h5", pytest.param("folder", marks=only_on("2.15", "2.16"))])
def test_added_losses_and_metrics_are_saved(path, caplog):
    model = programs.autoencoder()
    model.train_on_batch(X)
    model.save(path)
    assert_trains_on_alike(model, [tfcompat.load_model(path)], X)
    assert not warnings_in(caplog)


@on_keras3
def test_added_losses_come_back_in_keras_and_without_the_switch():
    x = tf.keras.Input((3,))
    model = tf.keras.Model(x, layers.Dense(1)(x))
    model.add_loss(tf.keras.ops.mean(layers.Dense(1)(x) ** 2))
    filled(model).compile(tf.keras.optimizers.Adam(0.1), "mse")
    model.train_on_batch(X, Y)
    model.save("a.keras")
    by_keras = tf.keras.models.load_model("a.keras")
    assert_trains_on_alike(model, [by_keras], X, Y)
    state.reset(switch.Behavior)
    loaded = tfcompat.load_model("a.keras")
    loaded.train_on_batch(X, Y)
    assert_close(loaded.get_weights(), model.get_weights())


@from_2_11
@pytest.mark.parametrize("kind", ["Adam", pytest.param("RMSprop", marks=only_on("2.15", "2.16"))])
def test_an_optimizer_that_met_the_base_later_is_saved_by_weight(kind):
    def stack(base_trains):
        base = layers.Dense(3, trainable=base_trains, input_shape=(3,))
        return filled(tf.keras.Sequential([base, layers.Dense(3)]))

    def new_optimizer():
        return getattr(tf.keras.optimizers, kind)(
            0.1, **{"momentum": 0.5} if kind != "Adam" else {}
        )

    model, optimizer = stack(False), new_optimizer()
    for base_trains in (False, True):
        model.layers[0].trainable = base_trains
        model.compile(optimizer, "mse")
        model.train_on_batch(X, X[::-1])
    loaded = []
    for path in ("a.keras", "a.h5"):
        model.save(path)
        loaded.append(tfcompat.load_model(path))
    holds_optimizer = major_minor(has.tensorflow) >= (2, 13)  # Before, it was plain HDF5.
    for path in ["a.weights.h5"] * holds_optimizer + ["a.ckpt"]:
        model.save_weights(path)
        loaded.append(stack(True))
        loaded[-1].compile(new_optimizer(), "mse")
        loaded[-1].optimizer.build(loaded[-1].trainable_variables)
        loaded[-1].load_weights(path)
    assert_trains_on_alike(model, loaded, X, X[::-1])


@pytest.mark.skipif(has.keras3 or not has.optimizers_build_once, reason="2.11 to 2.15 refuse it")
@pytest.mark.parametrize("path", ["a.keras", "a.h5", "folder"])
def test_a_model_with_decay_opens_in_plain_keras(path):
    model = line()
    model.compile(tf.keras.optimizers.SGD(0.1, decay=0.5), "mse")
    model.train_on_batch(X, Y)
    model.save(path)
    again = tf.keras.models.load_model(path)
    assert (again.optimizer.decay, float(again.optimizer.lr)) == pytest.approx((0.5, 0.1))
    model.train_on_batch(X, Y)
    state.reset(switch.Behavior)
    plain = tf.keras.models.load_model(path)
    plain.optimizer.iterations.assign(1)  # Keras's own reader of .h5 files starts it anew.
    plain.train_on_batch(X, Y)
    assert_close(plain.get_weights(), model.get_weights())


@on_keras3
def test_a_saved_hard_sigmoid_keeps_its_slope():
    def saved(path):
        tf.keras.Sequential([tf.keras.Input((3,)), layers.Activation("hard_sigmoid")]).save(path)

    saved("fifth.keras")
    state.reset(switch.Behavior)
    saved("sixth.keras"), saved("sixth.h5")
    assert_close([tfcompat.load_model("fifth.keras")(X)], [np.clip(X / 5 + 0.5, 0, 1)])
    tfcompat.enable_keras2_behavior()
    for path, steps in [("fifth.keras", 5), ("sixth.keras", 6), ("sixth.h5", 6)]:
        for load in (tfcompat.load_model, tf.keras.models.load_model):
            assert_close([load(path)(X)], [np.clip(X / steps + 0.5, 0, 1)])


@on_keras3
def test_a_weight_that_finds_no_value_is_an_error(caplog):
    line(2).save_weights("short")
    model = tf.keras.Sequential([tf.keras.Input((3,)), layers.Dense(2), layers.Dense(2)])
    before = model.get_weights()
    with pytest.raises(tfcompat.CheckpointError, match=r"2 of .*kernel.*skip_mismatch=True"):
        model.load_weights("short")
    assert_close(model.get_weights(), before, 0)
    status = model.load_weights("short", skip_mismatch=True)
    assert_close(model.get_weights(), [*line(2).get_weights(), *before[2:]], 0)
    assert "keep their values" in warnings_in(caplog)[0]
    with pytest.raises(AssertionError, match="found no value"):
        status.assert_existing_objects_matched()
    model.save_weights("long")
    with pytest.raises(AssertionError, match="layer_with_weights-1/kernel"):
        line(2).load_weights("long").assert_consumed()
    nested().load_weights(str(STORED / "weights")).assert_consumed()
