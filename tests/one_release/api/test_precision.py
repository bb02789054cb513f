"""``set_precision``. The CPU computes in the dtypes that a GPU and a TPU would."""

import logging
import os
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.one_release.devices.test_cluster import in_cluster
from tests.support import cases
from tests.support.keras import assert_close, fit, layers, scope
from tests.support.marks import later_lines
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import has

needs_policy = pytest.mark.skipif(not has.mixed_precision, reason="1.x has no mixed precision")
#: Makes the gradients smaller than float16's smallest number, 6e-8.
TINY = 1e-8


@pytest.fixture(autouse=True)
def float32_afterwards():
    yield
    assert tfcompat.set_precision("float32") == "float32"


@pytest.mark.skipif(has.mixed_precision, reason="this release has it")
def test_a_release_without_it_says_so():
    with pytest.raises(tfcompat.UnsupportedError, match="no mixed precision"):
        tfcompat.set_precision("mixed")


def test_bad_arguments():
    with pytest.raises(tfcompat.InputError, match='"mixed" or "float32"'):
        tfcompat.set_precision("half")
    with pytest.raises(tfcompat.InputError, match="Unknown device"):
        tfcompat.set_precision("mixed", device="npu")


def choices():
    if not has.global_policy:  # Its float16 policy makes variables, and so fixes the devices.
        runtime.cpu_devices(2)
    found = [tfcompat.set_precision("mixed")]
    for name, value in [("ISTPUVM", "1"), ("TFCOMPAT_DEVICE", "gpu")]:
        os.environ[name] = value
        found.append(tfcompat.set_precision("mixed"))
    tfcompat.get_strategy("cpu", replicas=2)  # It is not too late.
    assert layers.Dense(1)(tf.keras.Input((1,))).dtype == found[-1]
    return [*found, tfcompat.set_precision("mixed")]


@needs_policy
def test_the_dtype_follows_the_device(fresh):
    on_cpu = "bfloat16" if has.cpu_bfloat16 else "float16"
    assert fresh(choices) == [on_cpu, "bfloat16", "float16", on_cpu]


@needs_policy
def test_the_cpu_trains_in_its_choice():
    tfcompat.set_precision("mixed", device="cpu")
    model, data = cases.batch_norm()
    losses = fit(model, epochs=5, **data).history["loss"]
    assert losses[-1] < losses[0]


class Unscaled(tf.keras.Model):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            loss = tiny_loss(y, self(x))
        variables = self.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return {"loss": loss}


def tiny_loss(y, y_pred):
    return TINY * tf.reduce_mean(tf.cast(y_pred, tf.float32))


def one_weight(cls, replicas, rate):
    tfcompat.set_precision("mixed", device="gpu")
    with scope(replicas):
        x = tf.keras.Input((1,))
        model = cls(x, layers.Dense(1, use_bias=False, kernel_initializer="ones")(x))
        model.compile(tf.keras.optimizers.SGD(rate), tiny_loss)
    return model


@needs_policy
@pytest.mark.parametrize("replicas", [1, 2])
@pytest.mark.parametrize("cls", [tf.keras.Model, Unscaled])
def test_loss_scaling_keeps_small_gradients(cls, replicas):
    model = one_weight(cls, replicas, 0.25 / TINY)
    fit(model, np.ones((3, 1)), np.ones((3, 1)))
    assert_close(model.get_weights(), [[[0.75]]], 1e-3)


def trained_on_one_row(replicas):
    model = one_weight(tf.keras.Model, replicas, 0.25 / TINY)
    fit(model, np.ones((1, 1)), np.ones((1, 1)))
    return model.get_weights()


def trained_as_a_worker(number):
    tfcompat.get_strategy()
    return trained_on_one_row(None)


@needs_policy
def test_loss_scaling_keeps_a_batch_with_fewer_rows_than_replicas():
    assert_close(trained_on_one_row(2), [[[0.75]]], 1e-3)


@needs_policy
@later_lines
def test_loss_scaling_keeps_a_batch_with_fewer_rows_than_workers(fresh):
    first, second = fresh(in_cluster, trained_as_a_worker, ["worker"] * 2)
    assert_close([*first, *second], [[[0.75]]] * 2, 1e-3)


@needs_policy
def test_a_custom_loop_without_scaling_is_warned_and_not_shrunk():
    model = one_weight(tf.keras.Model, 1, 0.25)

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.cast(model(x), tf.float32))
        variables = model.trainable_variables
        model.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))

    with scope(), mock.patch.object(logging.getLogger("tfcompat"), "warning") as warn:
        tfcompat.run_replica(step, batch=np.ones((2, 1)))
    assert "without scaling" in warn.call_args[0][0]
    assert_close(model.get_weights(), [[[0.75]]], 1e-3)


@needs_policy
def test_large_class_numbers_are_not_rounded():
    tfcompat.set_precision("mixed", device="gpu")
    x = tf.keras.Input((2050,))
    model = tf.keras.Model(x, layers.Activation("softmax")(x))
    model.compile("sgd", cases.SPARSE)
    scores = 9 * np.eye(2050)[[2049]]  # float16 has no 2049.
    expected = -np.log(np.exp(9) / (np.exp(9) + 2049))
    assert_close(
        [tfcompat.evaluate_dataset(model, scores, np.array([2049]))["loss"]], [expected], 0.05
    )
