"""A step is traced again when a value that it has read changes, and not for any other."""

import argparse
import dataclasses
import types

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.keras import fit, layers, scope
from tfcompat._platform.tf import has

ONES = np.ones((4, 1), "float32")


@pytest.fixture(autouse=True)
def one_device(clean_keras):
    with scope():
        yield


def run(step, **options):
    return float(tfcompat.run_replica(step, reduce="sum", **options))


@dataclasses.dataclass
class Settings:
    factor: float = 2.0

    @property
    def doubled(self):
        return 2 * self.factor

    def __call__(self):
        return self.factor


class Slotted:
    __slots__ = ("factor",)


class Holder:
    def __init__(self, inner):
        self.inner, self.steps, self.losses = inner, 0, []


def read(holder, name):
    return getattr(holder.inner, name)


KINDS = {
    "dataclass": Settings,
    "slots": Slotted,
    "namespace": types.SimpleNamespace,
    "arguments": argparse.Namespace,
    "module": lambda: types.ModuleType("config"),
    "class": lambda: type("Config", (), {}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_setting_behind_a_helper_and_another_object(kind):
    holder, traces = Holder(KINDS[kind]()), []

    def step():
        traces.append(1)
        return read(holder, "fac" + "tor")

    for factor in (2.0, 2.0, 3.0, 2.0):
        holder.inner.factor = factor
        holder.steps += 1  # The step reads neither of these.
        holder.losses.append(factor)
        assert run(step) == factor
    assert len(traces) == 2


@pytest.mark.parametrize(
    "reading",
    [
        lambda it: it.doubled / 2,
        lambda it: it(),
        lambda it: vars(it)["factor"],
        lambda it: getattr(it, "late", it.factor),
    ],
    ids=["property", "call", "vars", "default"],
)
def test_other_ways_to_read(reading):
    settings = Settings()
    for settings.factor in (2.0, 3.0):
        assert run(lambda: reading(settings)) == settings.factor


def test_an_attribute_that_was_missing():
    settings = Settings()
    assert run(lambda: getattr(settings, "late", 1.0)) == 1
    for settings.late in (4.0, 5.0):
        assert run(lambda: getattr(settings, "late", 1.0)) == settings.late


@pytest.mark.skipif(has.sessions, reason="1.x has no tf.function in sessions")
@pytest.mark.parametrize("options", [{}, {"jit_compile": True}][: 1 + has.jit_compile], ids=str)
def test_within_the_users_own_tf_function(options):
    settings = Settings()
    scaled = tf.function(lambda x: x * settings.factor, **options)
    for settings.factor in (2.0, 3.0):
        assert run(lambda: scaled(np.ones((), "float32"))) == settings.factor


def two_layers():
    first, last = (layers.Dense(1, kernel_initializer="ones") for _ in range(2))
    x = tf.keras.Input((1,))
    return tf.keras.Model(x, last(tf.keras.Sequential([first])(x))), first


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_layer_that_is_frozen_behind_a_helper(replicas):
    def count(network):
        return len(network.trainable_weights) / replicas

    strategy, (model, first) = tfcompat.get_strategy("cpu", replicas=replicas), two_layers()
    for first.trainable, expected in [(True, 4), (False, 2), (True, 4)]:
        assert run(lambda: count(model), strategy=strategy) == expected


def test_a_setting_of_one_of_kerass_layers():
    model, first = two_layers()
    for first.activation in (tf.identity, tf.negative):
        found = run(lambda: tf.reduce_sum(model(tf.constant(ONES))))
        assert found == (4 if first.activation is tf.identity else -4)


def test_retrace_is_for_what_python_does_not_hold(tmp_path):
    def step():
        return float(file.read_text())

    file = tmp_path / "factor"
    file.write_text("2")
    assert run(step) == 2
    file.write_text("3")
    assert [run(step), run(step, retrace=True), run(step)] == [2, 3, 3]


def test_the_warning_names_what_keeps_changing(caplog):
    holder = Holder(None)
    for holder.steps in range(12):
        assert run(lambda: holder.steps) == holder.steps
    assert "because Holder.steps keeps changing" in caplog.text


class Scaled(layers.Layer):
    def __init__(self, traces):
        super().__init__()
        self.factor, self.epoch, self.note = 1.0, 0, traces.append

    def call(self, x):
        self.note(1)
        return x * self.factor


def scaled_model(loss="mae"):
    traces = []
    x, layer = tf.keras.Input((1,)), Scaled(traces)
    model = tf.keras.Model(x, layer(layers.Dense(1, kernel_initializer="ones")(x)))
    model.compile(tf.keras.optimizers.SGD(0.0), loss)
    return model, layer, traces


def test_a_models_steps_follow_a_setting_from_the_next_epoch_on():
    model, layer, traces = scaled_model()

    def begin(epoch, _):
        layer.epoch, layer.factor = epoch, [1.0, 1.0, 3.0, 3.0][epoch]
        counts.append(len(traces))

    counts, callback = [], tf.keras.callbacks.LambdaCallback(on_epoch_begin=begin)
    data = ONES, 0 * ONES
    history = fit(model, *data, epochs=4, validation_data=data, callbacks=[callback]).history
    assert history["loss"] == history["val_loss"] == [1, 1, 3, 3]
    assert counts[1] == counts[2] < counts[3] == len(traces)
    layer.factor = 5.0
    assert tfcompat.predict_dataset(model, ONES)[0] == 5


@pytest.mark.skipif(not has.train_step, reason="up to 2.1 only compile asks for a new trace")
def test_kerass_own_way_to_ask_for_a_new_trace(tmp_path):
    def losses():
        data = model, ONES, 0 * ONES
        return [fit(*data).history["loss"][0], tfcompat.evaluate_dataset(*data)["loss"]]

    file = tmp_path / "factor"
    file.write_text("2")
    model, _, _ = scaled_model(lambda y, y_pred: float(file.read_text()) * y_pred)
    assert losses() == [2, 2]
    file.write_text("3")
    model.train_function = None
    assert losses() == [3, 2]
    model.test_function = None
    assert losses() == [3, 3]
    assert model.fit(ONES, ONES, batch_size=2, verbose=0).history["loss"] == [3]


def test_a_callback_that_compiles_again_is_followed_from_the_next_epoch_on():
    model, _, _ = scaled_model()
    again = tf.keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: model.compile(tf.keras.optimizers.SGD(0.0), "mse")
    )
    assert fit(model, ONES, 3 * ONES, epochs=2, callbacks=[again]).history["loss"] == [2, 4]


@pytest.mark.skipif(has.sessions, reason="1.x has no tf.function in sessions")
def test_a_whole_pass_cannot_become_part_of_a_graph():
    model, _, _ = scaled_model()
    with pytest.raises(tfcompat.InputError, match=r"inside a tf\.function"):
        tf.function(lambda: tfcompat.predict_dataset(model, ONES), autograph=False)()


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_models_steps_follow_what_keras_calls_for_them(replicas):
    settings, traces, shift = {"weight": 2.0, "epoch": 0, "data": np.zeros(9)}, [], 0.0

    def loss(y, y_pred, table=np.ones(1, "float32")):  # noqa: B008
        traces.append(1)
        return y_pred * table * settings["weight"] * len(settings["data"]) / 9

    def metric(y, y_pred):
        return y_pred + shift

    with scope(replicas):
        x = tf.keras.Input((1,))
        model = tf.keras.Model(x, layers.Dense(1, kernel_initializer="ones")(x))
        model.compile(tf.keras.optimizers.SGD(0.0), loss, metrics=[metric])

        def scores():
            settings["epoch"] += 1
            settings["data"][0] = model.layers[-1].epoch = settings["epoch"]
            traces.clear()
            found = tfcompat.evaluate_dataset(model, ONES, ONES)
            return found["loss"], found["metric"], bool(traces)

        assert [scores(), scores()] == [(2, 1, True), (2, 1, False)]
        settings["weight"] = 3.0
        assert scores() == (3, 1, True)
        loss.__defaults__[0][0] = 2
        assert scores() == (6, 1, True)
        shift = 1.0
        assert [scores(), scores()] == [(6, 2, True), (6, 2, False)]
