"""The first two guarantees, against the release's own ``fit`` on one device."""

import functools

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import cases, reference
from tests.support.keras import (
    FEW,
    assert_close,
    assert_replicas_agree,
    fit,
    forget_models,
    layers,
    randomise,
    scope,
    softmax_regression,
)
from tfcompat._platform.tf import has


def todays_name(key):
    return key.replace("mean_squared_error", "mse") + "uracy" * key.endswith("acc")


def held_out(data):
    """1.x shuffles its validation data, so that its own figures repeat only for a single batch."""
    rows = slice(32 if has.sessions else None)
    return tuple(
        [a[rows] for a in v] if type(v) is list else v[rows] for v in (data["x"], data["y"])
    )


@functools.lru_cache(maxsize=None)
def plain_keras(case):
    model, data = case()
    if model.built:
        randomise(model)
    history = model.fit(**data, epochs=2, shuffle=False, verbose=0, validation_data=held_out(data))
    logs = {todays_name(key): values for key, values in history.history.items()}
    results = model.get_weights(), logs, model.predict(data["x"], verbose=0), data
    forget_models()
    return results


def ours(case, replicas, **options):
    with scope(replicas) as strategy:
        model, data = case()
    if model.built:
        randomise(model)
    return strategy, model, data, fit(model, **data, epochs=2, **options).history


def assert_same_history(history, expected):
    """Where Keras lacks an output's loss, or weights a short batch as one row, NumPy checks it."""
    if has.output_losses_by_rows or not has.output_losses:
        history, expected = (
            {key: logs[key] for key in logs if not key.endswith(("kind_loss", "age_loss"))}
            for logs in (history, expected)
        )
    assert_close(history, expected)


@pytest.mark.parametrize("case", cases.ALL)
def test_one_device(case):
    weights, logs, predictions, data = plain_keras(case)
    _, model, _, history = ours(case, 1, validation_data=held_out(data))
    assert_close(model.get_weights(), weights)
    if "class_weight" in data and not (has.sessions or has.train_step):
        # 2.0 and 2.1 apply class_weight to the validation data too; no other release does.
        logs = {key: values for key, values in logs.items() if key != "val_loss"}
        del history["val_loss"]
    assert_same_history(history, logs)
    assert all(type(value) is float for values in history.values() for value in values)
    assert_close(tfcompat.predict_dataset(model, data["x"]), predictions)


@pytest.mark.parametrize("case", cases.SCALABLE)
def test_replicas(case):
    weights, logs, *_ = plain_keras(case)
    strategy, model, _, history = ours(case, 8 if case is cases.subclassed else FEW)
    assert_close(model.get_weights(), weights)
    logs = {key: values for key, values in logs.items() if not key.startswith("val_")}
    assert_same_history(history, logs)
    assert_replicas_agree(strategy, model)


@pytest.mark.parametrize("case", [cases.sequential, cases.batch_norm])
def test_fewer_rows_than_replicas_train_exactly_as_on_one_device(case):
    expected, data = case()
    data = {name: array[:4] for name, array in data.items()}
    logs = randomise(expected).fit(**data, epochs=2, shuffle=False, verbose=0).history
    with scope(8) as strategy:
        model = case()[0]
    history = fit(randomise(model), **data, epochs=2).history
    assert_close(model.get_weights(), expected.get_weights())
    assert_close(history["loss"], logs["loss"])
    assert_replicas_agree(strategy, model)


def test_batch_norm_keeps_the_mean_of_the_replicas_statistics():
    with scope(4) as strategy:
        x = tf.keras.Input((5,))
        norm = layers.BatchNormalization(momentum=0.5)
        model = tf.keras.Model(x, norm(x))
        model.compile(tf.keras.optimizers.SGD(0.0), "mse")
    x = cases.X[:32]
    fit(model, x, x)
    mean, variance = x.mean(0) / 2, (1 + x.reshape(4, 8, 5).var(1).mean(0)) / 2
    assert_close(norm.get_weights()[2:], [mean, variance])
    assert_close(tfcompat.predict_dataset(model, x), (x - mean) / np.sqrt(variance + 1e-3))
    assert_replicas_agree(strategy, model)


def test_each_outputs_loss():
    model, data = cases.several_inputs_and_outputs()
    # The other releases, like their own fit, give a short batch the weight of a full one.
    rows = 52 if has.output_losses_by_rows or not has.output_losses else 32
    x, (kind, age) = [part[:rows] for part in data["x"]], (part[:rows] for part in data["y"])
    p, guess = model.predict(x, verbose=0)
    result = tfcompat.evaluate_dataset(model, {"a": x[1], "z": x[0]}, {"age": age, "kind": kind})
    kind_loss, age_loss = -np.log(p[np.arange(rows), kind]).mean(), np.abs(guess - age).mean()
    assert_close([result["loss"], result["kind_loss"]], [kind_loss + 0.3 * age_loss, kind_loss])
    reported_with_its_weight = has.keras.startswith(("3.5.", "3.6."))
    assert_close([result["age_loss"]], [age_loss * (0.3 if reported_with_its_weight else 1)])


def test_trainable_flags_count_as_they_do_for_fit():
    def trained(train):
        model, data = cases.sequential()
        model.layers[0].trainable = False
        model.compile(tf.keras.optimizers.SGD(0.1), cases.SPARSE)
        model.layers[0].trainable = True
        train(randomise(model), data["x"], data["y"], shuffle=False, verbose=0)
        return model.get_weights()

    assert_close(trained(fit), trained(tf.keras.Model.fit))


def test_compiling_again_takes_effect():
    model = softmax_regression()
    x, y = reference.data(32)
    fit(model, x, y)
    before = model.get_weights()
    model.compile(tf.keras.optimizers.SGD(0.01), cases.SPARSE)
    fit(model, x, y)
    assert_close(model.get_weights(), reference.sgd_step(before, x, y, 0.01))


def test_optimizer_state_carries_over_calls_and_shapes():
    (expected, data), (model, _) = cases.sequential(), cases.sequential()
    for train, each in ((tf.keras.Model.fit, randomise(expected)), (fit, randomise(model))):
        for rows in (32, 52, 32):
            train(each, data["x"][:rows], data["y"][:rows], shuffle=False, verbose=0)
    assert_close(model.get_weights(), expected.get_weights())


@pytest.mark.skipif(has.keras3, reason="Keras 3 has no model.add_loss for symbolic tensors")
def test_loss_added_to_a_functional_model():
    def build():
        x = tf.keras.Input((5,))
        code = layers.Dense(2)(x)
        model = tf.keras.Model(x, layers.Dense(5)(code))
        model.add_loss(0.3 * tf.reduce_mean(tf.square(code - 1)))
        model.compile(tf.keras.optimizers.SGD(0.1), "mse")
        return model

    expected = randomise(build())
    logs = expected.fit(cases.X, cases.X, shuffle=False, verbose=0).history
    with scope(2):
        model = build()
    assert_close(fit(randomise(model), cases.X, cases.X).history, logs)
    assert_close(model.get_weights(), expected.get_weights())
