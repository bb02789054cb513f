"""``check_tpu``, and ``jit_compile``, whose compiler it shares."""

import inspect

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import cases, reference
from tests.support.keras import RATE, assert_close, fit, layers, scope, softmax_regression
from tests.support.marks import tpu_lines
from tfcompat._platform.tf import has

pytestmark = tpu_lines

X, Y = reference.data(16)


def in_python(x):
    return tf.reshape(tf.compat.v1.py_func(lambda v: v, [x], tf.float32), [-1, 5])


def through_strings(x):
    return tf.strings.to_number(tf.as_string(x))


def in_doubles(x):
    return tf.cast(tf.cast(x, tf.float64) ** 2, tf.float32)


def by_a_mask(x):
    return x + tf.reduce_sum(tf.boolean_mask(x, x > 0))


def by_a_count(x):
    draws = tf.random.uniform([tf.cast(tf.abs(x[0, 0]) + 1, tf.int32) ** 2], seed=1)
    return x + tf.reduce_sum(draws)


def without_a_kernel(x):
    return x + tf.random.poisson(shape=[], lam=tf.abs(x), seed=1)


class Faulty(layers.Layer):
    def __init__(self, fault):
        super().__init__(name="culprit")
        self.fault = fault

    def call(self, x):
        return self.fault(x)

    def compute_output_shape(self, shape):
        return shape


def model_with(*first):
    with scope():
        model = tf.keras.Sequential([layers.InputLayer((5,)), *first, layers.Dense(3, "softmax")])
        model.compile("adam", cases.SPARSE, metrics=["accuracy"])
    return model


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (in_python, "py_function"),
        (through_strings, "string"),
        (in_doubles, "float64"),
        (by_a_mask, "dynamic_shape"),
        (by_a_count, "dynamic_shape"),
        (without_a_kernel, "no_kernel"),
    ],
)
def test_each_problem_names_its_layer_and_line(fault, kind):
    model = model_with(Faulty(fault))
    report = tfcompat.check_tpu(model, X, Y)
    (problem,) = report.problems
    assert not report.ok and (problem.kind, problem.layer) == (kind, "culprit (Faulty)")
    if has.variables_enter_scope or not has.keras_knows_strategies:  # 1.14 rewrites each layer.
        assert problem.location.endswith(f"check_tpu.py:{inspect.getsourcelines(fault)[1] + 1}")
    assert problem.op and problem.remedy in str(report) and "memory" in str(report)
    assert np.isfinite(fit(model, X, Y).history["loss"][0])  # The CPU can still train it.


class Augmenting(tf.keras.Model):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self(self.augment(x, training=True)) - y) ** 2)
        variables = self.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return {"loss": loss}


@pytest.mark.skipif(not has.train_step, reason="this Keras has no RandomRotation")
def test_kerass_rotation_is_flagged():
    home = layers if hasattr(layers, "RandomRotation") else layers.experimental.preprocessing
    x, images = tf.keras.Input((6, 6, 1)), np.ones((8, 6, 6, 1))
    model = Augmenting(x, layers.Conv2D(1, 1)(x))
    model.augment = home.RandomRotation(0.1, name="turn")
    model.compile("sgd")
    (problem,) = tfcompat.check_tpu(model, images, images).problems
    assert problem.layer == "turn (RandomRotation)" and "tfcompat.layers" in problem.remedy
    assert problem.location.endswith(f":{inspect.getsourcelines(Augmenting)[1] + 4}")


@pytest.mark.parametrize("case", [cases.subclassed, cases.embedding, cases.masked_lstm])
def test_sound_models_pass(case):
    if case is cases.masked_lstm and has.tensorflow.startswith("2.0."):
        pytest.skip("2.0's XLA cannot compile the gradient of an LSTM's sequences")
    with scope(2 if case is cases.embedding else 1):
        model, data = case()
    report = tfcompat.check_tpu(model, data["x"], data["y"])
    assert report.problems == () and report.ok and report.unknown


def test_strings_in_the_data():
    report = tfcompat.check_tpu(model_with(), X.astype(str), Y)
    assert [problem.kind for problem in report.problems] == ["string"]


def test_a_build_without_xla_is_never_ok(monkeypatch):
    from tfcompat._tpu_check import trial

    monkeypatch.setattr(trial, "_refusal", lambda rehearsal: None)  # It takes anything.
    monkeypatch.setattr(trial, "_xla_works", trial._xla_works.__wrapped__)
    assert [p.kind for p in tfcompat.check_tpu(model_with(), X, Y).problems] == ["unchecked"]


def state_of(optimizer):
    state = getattr(optimizer, "variables", None) or optimizer.weights
    return state() if callable(state) else state


def train(checks):
    tfcompat.set_deterministic(3)
    model = model_with(
        layers.BatchNormalization(), layers.Dropout(0.3), layers.Dropout(0.3, seed=1)
    )
    results = []
    for _ in range(2):
        if checks:
            before = len(state_of(model.optimizer))
            assert tfcompat.check_tpu(model, X, Y).ok and len(state_of(model.optimizer)) == before
        results += tfcompat.fit_dataset(model, X, Y, batch_size=8, verbose=0).history["loss"]
    return [*results, *model.get_weights(), np.random.uniform()]


def test_a_check_changes_nothing(fresh):
    assert_close(fresh(train, True), fresh(train, False), 0)


def test_jit_compile_trains_alike_and_really_compiles():
    model = softmax_regression()
    fit(model, X, Y, batch_size=6, jit_compile=True)
    assert_close(
        model.get_weights(), reference.sgd_epoch(reference.initial_weights(), X, Y, 6, RATE)
    )
    with pytest.raises(tf.errors.OpError, match="PyFunc"):
        fit(model_with(Faulty(in_python)), X, Y, jit_compile=True)
