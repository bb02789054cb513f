"""After ``enable_keras2_behavior``, Keras 2's programs give the numbers of real Keras 2.8."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import keras2_programs as programs
from tests.support import keras2_results
from tests.support.keras import assert_close, fit, layers, scope
from tests.support.keras2_programs import PROGRAMS, STORED, X, Y, filled, line
from tests.support.logs import warnings_in
from tests.support.marks import only_on
from tfcompat._common.state import state
from tfcompat._keras2 import switch
from tfcompat._platform.tf import has

of_today = pytest.mark.skipif(not has.compute_loss, reason="the programs are written for 2.8")
on_keras3 = pytest.mark.skipif(not has.keras3, reason="Keras 2 does this by itself")


@only_on("2.15", "2.16")
@of_today
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_the_numbers_are_those_of_keras_2(program):
    expected = json.loads((STORED / "numbers.json").read_text())[program.__name__]
    np.testing.assert_allclose(programs.numbers(program), expected, rtol=1e-4, atol=1e-5)


@only_on("2.16", "2.17")
@on_keras3
@pytest.mark.parametrize("program", keras2_results.PROGRAMS, ids=lambda program: program.__name__)
def test_the_results_are_those_of_keras_2_15(program):
    expected = json.loads((keras2_results.FOLDER / "results.json").read_text())[program.__name__]
    names, numbers = keras2_results.results(program)
    assert names == expected[0]
    np.testing.assert_allclose(numbers, expected[1], rtol=1e-4, atol=1e-5)


def test_nothing_changes_where_the_behaviour_is_still_there():
    applied = [
        p.function.__name__ for each in switch.GROUPS for p in each.declared if p.is_for(has)
    ]
    if not has.optimizers_build_once:
        assert applied == ["_predict_classes"] * (not has.predicts_classes)
    with scope():
        for units, expected in [(1, lambda y: y > 0.5), (3, lambda y: y.argmax(-1))]:
            model = line(units)
            assert (model.predict_classes(X) == expected(model.predict(X, verbose=0))).all()


@only_on("2.15", "2.16")
@of_today
def test_fit_dataset_on_replicas_trains_as_keras_2_does():
    """The two models of a GAN with one optimizer, its decay, and a loss on the inputs."""

    def trained(train, replicas):
        with scope(replicas):
            critic, optimizer = line(), tf.keras.optimizers.SGD(0.1, decay=0.5)
            critic.compile(optimizer, "mse")
            critic.trainable = False
            x = tf.keras.Input((3,))
            made = line(3)(x)
            both = tf.keras.Model(x, critic(made))
            both.add_loss(tf.reduce_mean(tf.square(made - x)))
            both.compile(optimizer, "mse")
        for model in (both, critic, both):
            train(model)
        return both.get_weights()

    (w, b), (v, c) = line(3).get_weights(), line().get_weights()
    for step, rate in enumerate(0.1 / (1 + 0.5 * np.arange(3))):
        made = X if step == 1 else X @ w + b
        error = 2 * (made @ v + c - Y) / 8
        back = error @ v.T + 2 * (made - X) / 24
        if step == 1:
            v, c = v - rate * X.T @ error, c - rate * error.sum(0)
        else:
            w, b = w - rate * X.T @ back, b - rate * back.sum(0)
    assert_close(trained(lambda model: fit(model, X, Y, batch_size=8), 3), [w, b, v, c])


@only_on("2.15", "2.16")
@on_keras3
def test_a_folder_opens_as_a_model_and_as_a_graph():
    x = tf.keras.Input((3,))
    model = filled(tf.keras.Model(x, tf.reduce_sum(tf.nn.relu(layers.Dense(2)(x)), axis=1)))
    model.compile(tf.keras.optimizers.SGD(0.1, decay=0.5), "mse")
    model.train_on_batch(X, Y[:, 0])
    model.save("trained")
    served = tf.saved_model.load("trained").signatures["serving_default"](tf.constant(X))
    loaded, other = tfcompat.load_model("trained"), filled(tf.keras.models.clone_model(model))
    other.load_weights("trained")
    assert_close([*served.values(), loaded(X), other(X)], [model(X).numpy()] * 3)
    for each in (model, loaded):
        each.train_on_batch(X, Y[:, 0])
    assert_close(loaded.get_weights(), model.get_weights())


@on_keras3
def test_the_result_of_a_metric_is_added_without_a_name():
    class Watching(layers.Layer):
        def __init__(self):
            super().__init__()
            self.total = tf.keras.metrics.Sum(name="total")

        def call(self, inputs):
            self.add_metric(self.total(inputs))
            return inputs

    model = tf.keras.Sequential([tf.keras.Input((3,)), Watching(), layers.Dense(1)])
    model.compile("sgd", "mse")
    assert_close(model.fit(X, Y, **programs.QUIET).history["total"], [X.sum()])


@of_today
def test_scopes_of_custom_objects_nest():
    x = tf.keras.Input((3,))
    config = tf.keras.Model(x, keras2_results.Slope()(x)).get_config()
    with tf.keras.utils.custom_object_scope({"Slope": keras2_results.Slope}):
        with tf.keras.utils.custom_object_scope({"unused": abs}):
            assert_close([tf.keras.Model.from_config(config)(X)], [X / 2])


@on_keras3
def test_each_tested_batch_has_its_own_scores():
    model = line()
    model.compile("sgd", "mse", metrics=["mae"])
    found = [model.test_on_batch(X, Y * each) for each in (1, 2)]
    gaps = [model(X).numpy() - Y * each for each in (1, 2)]
    assert_close(found, [[np.mean(gap**2), np.mean(abs(gap))] for gap in gaps])


@on_keras3
def test_what_cannot_be_kept_is_said(caplog):
    x = tf.keras.Input((3,))
    model = tf.keras.Model(x, layers.Dense(1)(x))
    model.add_loss(lambda: tf.reduce_mean(model.weights[0]))
    model.save("a.keras")
    assert "added as a function" in warnings_in(caplog)[0]
    with pytest.raises(tfcompat.UnsupportedError, match=r"tf\.math\.add"):
        tf.keras.Model(x, tf.add(x, tf.Variable(1.0))).to_json()
    with pytest.raises(tfcompat.InputError, match="the model that has this input"):
        layers.Dense(1).add_loss(tf.reduce_mean(x))
    tf.train.Checkpoint(other=tf.Variable(1.0)).write("other")
    with pytest.raises(tfcompat.CheckpointError, match="none of"):
        model.load_weights("other")


@on_keras3
def test_what_may_surprise_is_said_once(caplog):
    model = line()
    model.compile("sgd", "mse")
    model.trainable = False
    model.train_on_batch(X, Y), model.train_on_batch(X, Y)
    tf.keras.callbacks.ModelCheckpoint("a.h5", "val_auc"), tf.keras.callbacks.EarlyStopping("auc")
    frozen, falling = warnings_in(caplog)
    assert f"frozen after its compile, as Keras 2 did: {model.layers[0].name}." in frozen
    assert "ModelCheckpoint takes the lowest val_auc" in falling


@on_keras3
def test_code_for_keras_3_gives_what_it_gave():
    class Mine(tf.keras.layers.Layer):
        def build(self, shape):
            self.input_shape, self.kernel = shape, self.add_weight((shape[-1], 2), "ones")

        def call(self, inputs):
            self.add_loss(tf.keras.ops.sum(self.kernel))
            return tf.keras.ops.matmul(inputs, self.kernel)

    def run():
        x = tf.keras.Input((3,))
        outputs = [tf.keras.ops.tanh(Mine()(x)), layers.Dense(1)(x)]
        model = filled(tf.keras.Model(x, outputs))
        model.compile("adam", ["mse", "mse"], [1.0, 2.0], metrics=[["mae"], ["mse"]])
        logs = model.fit(X, [X[:, :2], Y], **programs.QUIET).history
        model.save_weights("a.weights.h5"), model.load_weights("a.weights.h5")
        lookup = layers.StringLookup(vocabulary=["a"], idf_weights=[1.0], output_mode="tf_idf")
        return [*model.get_weights(), logs["loss"], len(lookup.weights)]

    with_patches = run()
    state.reset(switch.Behavior)
    assert_close(with_patches, run())


@on_keras3
def test_old_weight_files_pair_layers_by_order_or_by_name():
    def stack(**units):
        dense = [layers.Dense(size, name=name) for name, size in units.items()]
        return tf.keras.Sequential([tf.keras.Input((3,)), *dense])

    saved = filled(stack(a=2, b=2))
    saved.save_weights("old.h5")
    renamed, shorter, wider = stack(c=2, d=2), stack(a=2), stack(a=2, b=5)
    renamed.load_weights("old.h5")
    assert_close(renamed.get_weights(), saved.get_weights())
    before = wider.get_weights()
    for model, words in [(shorter, "by_name=True"), (wider, "skip_mismatch=True")]:
        with pytest.raises(ValueError, match=words):
            model.load_weights("old.h5")
    assert_close(wider.get_weights(), before)
    shorter.load_weights("old.h5", by_name=True)
    wider.load_weights("old.h5", by_name=True, skip_mismatch=True)
    assert_close(shorter.get_weights(), saved.get_weights()[:2])
    assert_close(wider.get_weights(), saved.get_weights()[:2] + before[2:])
