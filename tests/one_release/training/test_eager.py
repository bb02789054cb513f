"""``run_functions_eagerly`` is honoured, and changes no result."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import RATE, assert_close, fit, layers, scope, softmax_regression
from tests.support.marks import later_lines
from tfcompat._platform.tf import has

pytestmark = pytest.mark.skipif(has.sessions, reason="1.x has no eager steps")

X, Y = reference.data(8)


@contextlib.contextmanager
def eagerly(wanted=True):
    switch = getattr(tf.config, "run_functions_eagerly", None)
    switch = switch or tf.config.experimental_run_functions_eagerly
    switch(wanted)
    try:
        yield
    finally:
        switch(False)


@pytest.mark.parametrize("kind", ["arrays", "dataset"])
def test_a_models_steps_on_and_off(kind):
    class Noting(tf.keras.Model):
        def call(self, x):
            seen.append(tf.executing_eagerly())
            return self.inner(x)

    seen, model = [], Noting()
    model.inner = softmax_regression().layers[-1]
    model.compile(tf.keras.optimizers.SGD(RATE), "sparse_categorical_crossentropy")
    rows = tf.data.Dataset.from_tensor_slices((X.astype("float32"), Y))
    data, expected = (X, Y) if kind == "arrays" else (rows,), reference.initial_weights()
    for wanted in (False, True, False):
        for call in (fit, tfcompat.evaluate_dataset, tfcompat.predict_dataset):
            seen.clear()
            with eagerly(wanted):
                call(model, *data[: 1 if call is tfcompat.predict_dataset else 2], batch_size=4)
            assert seen == [True, True] if wanted else not any(seen)
        expected = reference.sgd_epoch(expected, X, Y, 4, RATE)
        assert_close(model.inner.get_weights(), expected)


def test_run_replica_on_and_off():
    model, seen, expected = softmax_regression(), [], reference.initial_weights()

    def step(x, y, scale):
        seen.append(x.numpy().shape if tf.executing_eagerly() else None)
        with tf.GradientTape() as tape:
            losses = tf.keras.losses.sparse_categorical_crossentropy(y, model(x))
            loss = scale * tfcompat.average_loss(losses)
        variables = model.trainable_variables
        model.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return {"loss": loss}

    for wanted in (True, False, True, False):
        with scope(), eagerly(wanted):
            (result,) = tfcompat.run_replica(step, (1.0,), batch=(X, Y))
        assert float(result["loss"]) == pytest.approx(
            reference.scores(expected, X, Y)["loss"], 1e-5
        )
        expected = reference.sgd_step(expected, X, Y, RATE)
        assert_close(model.get_weights(), expected)
    assert seen == [X.shape, None, X.shape]


def test_portable_dropout_draws_the_same():
    def masks(wanted):
        tfcompat.set_deterministic(1, ops=False, portable=True)
        dropout = layers.Dropout(0.5)
        with scope(), eagerly(wanted):
            steps = [lambda x: dropout(x, training=True)] * 2
            return [tfcompat.run_replica(each, batch=X, reduce="concat") for each in steps]

    first, second = masks(True)
    assert_close([first, second], masks(False))
    assert not np.array_equal(first, second)


def test_several_replicas_are_refused():
    model = softmax_regression(2)
    with scope(2), eagerly():
        for call in (lambda: fit(model, X, Y), lambda: tfcompat.run_replica(lambda: 1.0)):
            with pytest.raises(
                tfcompat.UnsupportedError, match=r"replicas=1.*run_functions_eagerly"
            ):
                call()


@later_lines
def test_check_tpu_compiles_all_the_same():
    x = tf.keras.Input((5,))
    picking = layers.Lambda(lambda v: v * tf.reduce_mean(tf.boolean_mask(v, v > 0)), (5,))
    model = tf.keras.Model(x, layers.Dense(1)(picking(x)))
    model.compile("sgd", "mse")
    with eagerly():
        assert [each.kind for each in tfcompat.check_tpu(model, X, Y).problems] == ["dynamic_shape"]
        assert tf.function(tf.executing_eagerly)() is True
