"""``save_checkpoint`` and ``load_checkpoint``."""

import json
import os
import zipfile

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import cases, reference
from tests.support.keras import (
    assert_close,
    assert_replicas_agree,
    fit,
    layers,
    scope,
    softmax_regression,
)
from tfcompat import CheckpointError, load_checkpoint, save_checkpoint
from tfcompat._platform.tf import has

optimizers = tf.keras.optimizers
X, Y = reference.data(20)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.ckpt"


def bits(*models):
    return [weight.tobytes() for model in models for weight in model.get_weights()]


def noisy(replicas, optimizer):
    with scope(replicas) as strategy:
        first = [layers.Reshape((5, 1, 1), input_shape=(5,)), tfcompat.layers.RandomFlip()]
        rest = [layers.Flatten(), layers.BatchNormalization(), layers.Dropout(0.3)]
        model = tf.keras.Sequential([*first, *rest, layers.Dense(3, "softmax")])
        model.compile(optimizer(), cases.SPARSE)
    return strategy, model


def test_training_goes_on_bit_for_bit(replicas, path):
    tfcompat.set_deterministic(1, ops=False, portable=True)
    _, model = noisy(min(replicas, 2), lambda: optimizers.Adam(0.1, amsgrad=True))
    slower = tf.keras.callbacks.LearningRateScheduler(lambda epoch, *_: 0.02)
    fit(model, X, Y, batch_size=8, shuffle=True, callbacks=[slower])
    save_checkpoint(model, path)
    strategy, resumed = noisy(min(replicas, 2), lambda: optimizers.Adam(0.1, amsgrad=True))
    load_checkpoint(resumed, path)
    for each in (model, resumed):
        fit(each, X, Y, batch_size=8, shuffle=True, epochs=2)
    assert bits(resumed) == bits(model)
    if replicas > 1:
        assert_replicas_agree(strategy, resumed)


def small(optimizer="adam", units=3, kind=layers.Dense):
    with scope():
        model = tf.keras.Sequential([kind(units, activation="softmax", input_shape=(5,))])
        if optimizer:
            model.compile(optimizer, cases.SPARSE)
    return model


@pytest.mark.parametrize("name", ["adagrad", "adadelta", "adamax", "nadam"])
def test_other_optimizers_after_and_before_their_first_step(name, path):
    model, resumed = small(name), small(name)
    save_checkpoint(model, f"{path}.0")
    fit(model, X, Y, batch_size=5)
    after_one = bits(model)
    save_checkpoint(model, path)
    load_checkpoint(resumed, path)
    for each in (model, resumed):
        fit(each, X, Y, batch_size=5)
    assert bits(resumed) == bits(model)
    load_checkpoint(model, f"{path}.0")
    fit(model, X, Y, batch_size=5)
    assert bits(model) == after_one


def test_the_state_that_plain_fit_leaves(path):
    model, resumed = (softmax_regression(momentum=0.9) for _ in range(2))
    model.fit(X, Y, shuffle=False, verbose=0)
    save_checkpoint(model, path)
    load_checkpoint(resumed, path)
    fit(resumed, X, Y)
    expected = reference.momentum_epochs(reference.initial_weights(), [(X, Y)] * 2, 0.5, 0.9)
    assert_close(resumed.get_weights(), expected)


@pytest.mark.skipif(not has.mixed_precision, reason="1.x has no mixed precision")
def test_mixed_precision_keeps_its_loss_scale(path):
    tfcompat.set_precision("mixed", device="gpu")
    try:
        model, resumed = small(), small()
        fit(model, X * 30, Y, batch_size=4)  # Some steps overflow, and lower the scale.
        save_checkpoint(model, path)
        load_checkpoint(resumed, path)
        for each in (model, resumed):
            fit(each, X * 30, Y, batch_size=4)
    finally:
        tfcompat.set_precision("float32")
    assert bits(resumed) == bits(model)
    assert "loss_scale" in manifest(path)["entries"]["model"]["optimizers"]["optimizer"]["scalars"]


class Gan:
    def __init__(self):
        with scope():
            self.maker = tf.keras.Sequential([layers.Dense(5, input_shape=(2,))])
            self.judge = tf.keras.Sequential(
                [layers.Dropout(0.2, input_shape=(5,)), layers.Dense(1)]
            )
            self.parts = {"maker": self.maker, "judge": self.judge}
            self.parts.update(for_maker=optimizers.Adam(0.1), for_judge=optimizers.RMSprop(0.1))

    def step(self, real, noise):
        with tf.GradientTape(persistent=True) as tape:
            fake = self.judge(self.maker(noise), training=True)
            losses = {
                "maker": (fake - 1) ** 2,
                "judge": fake**2 + (self.judge(real, training=True) - 1) ** 2,
            }
        gradients = {n: tape.gradient(losses[n], self.parts[n].trainable_variables) for n in losses}
        for name, each in gradients.items():
            self.parts[f"for_{name}"].apply_gradients(
                zip(each, self.parts[name].trainable_variables)
            )

    def epoch(self):
        with scope():
            for real in tfcompat.batches(X, batch_size=5, shuffle=True):
                tfcompat.run_replica(self.step, batch=(real, np.random.normal(size=(5, 2))))
        return bits(self.maker, self.judge)


def test_a_gans_dict(path):
    tfcompat.set_deterministic(1, ops=False, portable=True)
    gan, numbers = Gan(), {"epoch": 1, "best": np.float32(0.5), "worst": np.inf, "done": False}
    gan.epoch()
    save_checkpoint({**gan.parts, **numbers}, path)
    expected, resumed = gan.epoch(), Gan()
    found = load_checkpoint({**resumed.parts, "epoch": 0}, path)
    assert found == numbers and list(map(type, found.values())) == [int, float, float, bool]
    assert resumed.epoch() == expected

    load_checkpoint({"maker": gan.maker}, path)
    assert bits(gan.maker) != expected[:2] and bits(gan.judge) == expected[2:]
    with pytest.raises(tfcompat.InputError, match="Put their models in the dict"):
        save_checkpoint({"optimizer": gan.parts["for_maker"]}, path)
    with pytest.raises(CheckpointError, match="Put their models in the dict"):
        load_checkpoint({"for_maker": gan.parts["for_maker"]}, path)


def manifest(path):
    with np.load(path, allow_pickle=False) as file:
        return json.loads(str(file["manifest"]))


def test_numpy_alone_reads_the_file_and_an_uncompiled_model_takes_it(path):
    model, bare = small(), small(None)
    fit(model, X, Y, batch_size=8)
    save_checkpoint(model, path)
    entry = manifest(path)["entries"]["model"]
    with np.load(path, allow_pickle=False) as file:
        kernel = file[entry["weights"]["layers/0/0"]["array"]]
        steps = file[entry["optimizers"]["optimizer"]["scalars"]["iterations"]]
    assert manifest(path)["version"] == 2 and (steps, entry["steps"]) == (3, 3)
    assert kernel.tobytes() == bits(model)[0] and os.listdir(path.parent) == [path.name]
    load_checkpoint(bare, path)
    assert bits(bare) == bits(model)


@pytest.mark.skipif(not has.global_policy, reason="ram:// came with 2.4")
def test_a_path_of_gfiles():
    model, other = small(), small()
    for each in (other, model):
        save_checkpoint(each, "ram://runs/one")
    load_checkpoint(other, "ram://runs/one")
    assert bits(other) == bits(model) and len(tf.io.gfile.listdir("ram://runs")) == 1


def rewrite(path, change):
    with np.load(path) as file:
        arrays = {**file, "manifest": json.dumps({**manifest(path), **change})}
    with open(path, "wb") as file:
        np.savez(file, **arrays)


def flip_a_weights_bit(path):
    data = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        data[data.index(archive.read(archive.namelist()[1])) + 130] ^= 1
    path.write_bytes(data)


def test_bad_files_are_refused_before_any_change(path):
    source, model = small(), small()
    before = bits(model)
    for spoil, message in [
        (lambda: path.write_bytes(path.read_bytes()[:-40]), "truncated or damaged"),
        (lambda: path.write_bytes(b""), "truncated or damaged"),
        (lambda: flip_a_weights_bit(path), "truncated or damaged.*CRC"),
        (lambda: rewrite(path, {"entries": {"model": {"kind": "model"}}}), "damaged"),
        (lambda: rewrite(path, {"version": 4}), "newer format version 4.*Upgrade"),
        (lambda: rewrite(path, {"format": "other"}), "no file of save_checkpoint"),
        (lambda: path.write_bytes(b"\x89HDF"), "use model.load_weights"),
        (path.unlink, "no checkpoint at"),
    ]:
        save_checkpoint(source, path)
        spoil()
        with pytest.raises(CheckpointError, match=message):
            load_checkpoint(model, path)
        assert bits(model) == before


def test_other_architectures_are_refused_before_any_change(path):
    source, deeper = small(), small()
    fit(source, X, Y)
    save_checkpoint(source, path)
    deeper.add(layers.Dense(3))
    for model, message in [
        (small(units=4), r"model/layers/0/0 has the shape \(5, 4\), but in the file \(5, 3\)"),
        (deeper, "only the model has layers/1/0"),
        (small("sgd"), "is SGD, but in the file Adam"),
        (small(optimizers.Adam(amsgrad=True)), "the same settings"),
    ]:
        before = bits(model)
        with pytest.raises(CheckpointError, match=message):
            load_checkpoint(model, path)
        assert bits(model) == before
    with pytest.raises(CheckpointError, match="no model 'other', but 'model'"):
        load_checkpoint({"other": source}, path)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    save_checkpoint({"epoch": 1}, path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(CheckpointError, match=r"cannot be written.*No space"):
        save_checkpoint({"epoch": 2}, path)
    assert load_checkpoint({}, path) == {"epoch": 1} and os.listdir(path.parent) == [path.name]


def test_bad_arguments(path):
    for what, where, message in [
        (str(path), small(), "The path comes second"),
        ({"name": "text"}, path, "'name' is a str"),
        ({"epoch": 1}, path.parent, "is a folder"),
        ({"epoch": 1}, None, "must be the name of a file"),
        (cases.Subclassed(), path, "no weights yet"),
    ]:
        with pytest.raises(tfcompat.InputError, match=message):
            save_checkpoint(what, where)
    assert not path.exists()
