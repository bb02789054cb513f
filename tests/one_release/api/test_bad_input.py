"""One clear error, before any training, the same on every line."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import assert_close, fit, layers, scope, softmax_regression

X, Y = reference.data(40)


def examples():
    return tf.data.Dataset.from_tensor_slices((X, Y))


BAD_CALLS = [
    (r"different lengths: \[40, 39\]", lambda: {"y": Y[:-1]}),
    ("different lengths", lambda: {"sample_weight": np.ones(3)}),
    ("different lengths", lambda: {"validation_data": (X, Y[:3])}),
    ("different lengths", lambda: {"x": iter([(X, Y[:3])]), "y": None}),
    ("no rows", lambda: {"x": X[:0], "y": Y[:0]}),
    ("no rows", lambda: {"x": [], "y": []}),
    ("no rows", lambda: {"x": examples().take(0), "y": None, "batch_size": 4}),
    ("no rows", lambda: {"x": iter([]), "y": None}),
    ("never ends.*steps_per_epoch", lambda: {"x": examples().batch(4).repeat(), "y": None}),
    ("never ends.*validation_steps", lambda: {"validation_data": examples().batch(4).repeat()}),
    ("pass batch_size", lambda: {"x": examples(), "y": None}),
    ("examples of shape", lambda: {"x": examples().batch(4), "y": None, "batch_size": 2}),
    ("examples of shape", lambda: {"x": X[:, :4]}),
    ("examples of shape", lambda: {"validation_data": (X[:, :4], Y)}),
    ("has 1 input", lambda: {"x": [X, X]}),
    ("keys", lambda: {"x": {"a": X, "b": X}}),
    ("needs targets", lambda: {"y": None}),
    ("go with arrays", lambda: {"x": examples()}),
    ("no inputs", lambda: {"x": None}),
    ("single value", lambda: {"x": "data.csv"}),
    ("rows of one length", lambda: {"x": [[1, 2], [3]], "y": [0, 1]}),
    (r"columns \['name'\]", lambda: {"x": pd.DataFrame({"name": ["a"] * 40, "age": Y})}),
    ("different lengths", lambda: {"x": tf.SparseTensor([[0, 0]], [1.0], [41, 5])}),
    ("must return a generator", lambda: {"x": lambda: None, "y": None}),
    ("has 4 parts", lambda: {"validation_data": (X, Y, Y, Y)}),
    ("between 0 and 1", lambda: {"validation_split": 1.5}),
    ("no rows on one side", lambda: {"validation_split": 0.999}),
    ("arrays only", lambda: {"x": examples().batch(4), "y": None, "validation_split": 0.5}),
    ("batch_size must be an integer", lambda: {"batch_size": 0}),
    ("epochs must be an integer", lambda: {"epochs": 2.5}),
    ("validation_freq must be", lambda: {"validation_freq": 0}),
    ("verbose must be", lambda: {"verbose": "loud"}),
    ("class_weight must map", lambda: {"class_weight": [1, 2]}),
    ("callbacks holds", lambda: {"callbacks": [print]}),
    ("Give an instance", lambda: {"callbacks": [tf.keras.callbacks.EarlyStopping]}),
]


@pytest.mark.parametrize(("message", "arguments"), BAD_CALLS, ids=[m for m, _ in BAD_CALLS])
def test_bad_arguments(message, arguments):
    model = softmax_regression()
    with pytest.raises(tfcompat.InputError, match=message):
        fit(model, **{"x": X, "y": Y, **arguments()})
    assert_close(model.get_weights(), reference.initial_weights())


def plain_model():
    x = tf.keras.Input((5,))
    return tf.keras.Model(x, layers.Dense(1)(x))


def test_uncompiled_model():
    for function in (tfcompat.fit_dataset, tfcompat.evaluate_dataset):
        with pytest.raises(tfcompat.InputError, match="not compiled"):
            function(plain_model(), X, Y)


def test_not_a_model():
    with pytest.raises(tfcompat.InputError, match=r"must be a tf\.keras\.Model"):
        fit(layers.Dense(1), X, Y)


@pytest.mark.parametrize(("built", "active"), [(1, 8), (8, 1), (8, 2)])
def test_model_from_another_strategy(built, active):
    model = softmax_regression(built)
    with scope(active), pytest.raises(tfcompat.InputError, match="another strategy"):
        fit(model, X, Y)


def test_model_compiled_outside_its_scope():
    """Releases differ in whether this can work; none may train wrongly."""
    with scope(2):
        x = tf.keras.Input((5,))
        model = tf.keras.Model(x, layers.Dense(3, activation="softmax")(x))
    model.set_weights(reference.initial_weights())
    try:
        model.compile("sgd", "sparse_categorical_crossentropy")
        fit(model, X, Y, batch_size=40)
    except tfcompat.InputError as error:
        assert "inside one tfcompat.strategy_scope" in str(error)
    else:
        assert_close(
            model.get_weights(), reference.sgd_step(reference.initial_weights(), X, Y, 0.01)
        )


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("must be a function", {"fn": 3}),
        ("args must be a tuple", {"args": X}),
        ("reduce must be", {"reduce": "max"}),
        ("different lengths", {"batch": (X, Y[:3])}),
        ("no rows", {"batch": X[:0]}),
        ("Unknown device or strategy", {"strategy": "cpu"}),
        ("loss for each example", {"fn": lambda: tfcompat.average_loss(1.0)}),
        ("inside a step", {"fn": lambda: tfcompat.run_replica(print)}),
    ],
)
def test_bad_steps(message, arguments):
    with scope(), pytest.raises(tfcompat.InputError, match=message):
        tfcompat.run_replica(**{"fn": lambda *batch: None, **arguments})


@pytest.mark.parametrize(("built", "active"), [(1, 2), (2, 1)])
def test_step_that_trains_a_model_from_another_strategy(built, active):
    def step():
        optimizer.apply_gradients([(tf.ones(3), model.trainable_variables[1])])

    model = softmax_regression(built)
    with scope(active), pytest.raises(tfcompat.InputError, match="another strategy"):
        optimizer = tf.keras.optimizers.SGD(0.1)
        tfcompat.run_replica(step)
