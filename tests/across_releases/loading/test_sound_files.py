"""Files that Keras opened where they were saved, in all the ways in which it took them."""

import shutil

import h5py
import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import model_files as files
from tests.support import model_zoo as zoo
from tests.support.logs import warnings_in
from tfcompat._loading import weights

pytestmark = pytest.mark.skipif(zoo.LINE < (2, 8), reason="the files are from later releases")
SMALL = "with_lambda-1.15.h5"


def load(path, **options):
    return tfcompat.load_model(path, **{"custom_objects": files.CUSTOM, **options})


def assert_as_saved(model, path, trains=False):
    x, y, before, after = zoo.recorded(path)
    files.assert_predicts(model, x, before)
    if trains:
        model.run_eagerly = True
        model.train_on_batch(zoo.fed(x), zoo.fed(y))
        files.assert_predicts(model, x, after, 3e-4)


def test_an_optimizer_that_was_given_by_name(tmp_path):
    path = files.unpacked("custom-2.15.keras", tmp_path)
    files.edit_keras(path, lambda config: config["compile_config"].update(optimizer="adam"))
    model = load(path)
    model.optimizer.learning_rate.assign(0.01)  # The rate at which it went on.
    assert_as_saved(model, path, trains=True)


def test_the_objects_of_a_scope_count(tmp_path):
    path = files.unpacked("custom-2.15.keras", tmp_path)
    with tf.keras.utils.custom_object_scope(files.CUSTOM):
        model = tfcompat.load_model(path)
    assert_as_saved(model, path)


def test_one_loss_with_two_weights(tmp_path):
    path = files.unpacked("shared-1.15.h5", tmp_path)
    files.edit_h5(path, lambda config: config.update(loss_weights=[1, 10]), "training_config")
    x, y, before, _ = zoo.recorded(path)
    first, second = (np.mean((one - other) ** 2) for one, other in zip(y, before))
    found = load(path).evaluate(x, y, verbose=0)[0]
    assert found == pytest.approx(first + 10 * second, rel=1e-4)


def test_a_setting_of_zero_is_kept_or_named(tmp_path, caplog):
    path = files.unpacked(SMALL, tmp_path)
    loss = {"class_name": "SparseCategoricalCrossentropy", "config": {"ignore_class": 0}}
    files.edit_h5(path, lambda config: config.update(loss=loss), "training_config")
    model = load(path)
    if zoo.LINE < (2, 10):
        assert "not compiled: it has ignore_class=0" in caplog.text
    else:
        assert model.loss.get_config()["ignore_class"] == 0 and not warnings_in(caplog)


class Gate(zoo.Gate):
    """The stored layer, written with TensorFlow's variables."""

    def build(self, shape):
        self.shift = tf.Variable(tf.zeros(self.units), trainable=False, name="shift")
        self.scale = tf.Variable(tf.zeros(self.units), name="scale")


@pytest.mark.parametrize("name", ["custom-2.15.keras", "custom-2.8.savedmodel"])
def test_a_layer_that_holds_variables(name, tmp_path):
    path = files.unpacked(name, tmp_path)
    model = load(path, custom_objects={"Gate": Gate})
    assert_as_saved(model, path, trains=True)


def test_a_config_without_a_name(tmp_path):
    path, names = files.unpacked("classic-1.13.h5", tmp_path), []
    layers = lambda config: config["config"]["layers"][-2:]  # noqa: E731
    files.edit_h5(
        path, lambda config: names.extend(e["config"].pop("name") for e in layers(config))
    )
    model = load(path)
    assert [layer.name for layer in model.layers[-2:]] == names
    assert_as_saved(model, path)


def test_an_input_that_no_layer_takes(tmp_path):
    path = files.unpacked(SMALL, tmp_path)

    def add_input(config):
        first = files.layer_in(config, "InputLayer")
        unused = {**first, "name": "unused", "config": {**first["config"], "name": "unused"}}
        config["config"]["layers"].append(unused)
        config["config"]["input_layers"].append(["unused", 0, 0])

    files.edit_h5(path, add_input)
    x, _, before, _ = zoo.recorded(path)
    files.assert_predicts(load(path), x * 2, before)


@pytest.mark.parametrize(("version", "repeats"), [("2.2.4", True), ("2.2.4-tf", False)])
def test_what_bidirectional_gives_for_padding(version, repeats, tmp_path):
    path = files.unpacked("recurrent-1.13.h5", tmp_path)
    with h5py.File(str(path), "r+") as file:
        file.attrs["keras_version"] = version
    _, embedding, both, *_ = load(path, compile=False).layers
    forward = both(embedding(tf.constant([[1, 2, 0, 0, 0]]))).numpy()[0, :, :3]
    assert forward[1].all()
    np.testing.assert_allclose(forward[2], forward[1] * repeats)


def test_an_open_file_stays_open(tmp_path):
    path = files.unpacked(SMALL, tmp_path)
    with h5py.File(str(path), "r") as file:
        assert_as_saved(load(file), path, trains=True)
        assert "model_weights" in file
    with pytest.raises(tfcompat.ModelFileError, match="has been closed"):
        load(file)


@pytest.mark.parametrize("stored", [SMALL, "deferred-2.4.savedmodel"])
def test_paths_of_tensorflows_file_systems(stored, tmp_path):
    path = files.unpacked(stored, tmp_path)
    for each in [path, *sorted(path.rglob("*"))] if path.is_dir() else [path]:
        target = f"ram://models/{each.relative_to(tmp_path).as_posix()}"
        tf.io.gfile.makedirs(target) if each.is_dir() else tf.io.gfile.copy(str(each), target)
    for name in (f"ram://models/{path.name}", f"file://{path}"):
        assert_as_saved(load(name, compile=False), path)
        with pytest.raises(FileNotFoundError, match="no such file") as error:
            load(f"{name}_lost")
        assert isinstance(error.value, tfcompat.ModelFileError)


def test_a_saved_model_has_its_signatures_with_the_current_weights(tmp_path):
    path = files.unpacked("deferred-2.4.savedmodel", tmp_path)
    model, (x,), _, (before,), _ = load(path), *zoo.recorded(path)
    assert list(model.signatures.keys()) == ["serving_default"]
    (found,) = model.signatures["serving_default"](tf.constant(x)).values()
    np.testing.assert_allclose(found, before, atol=1e-5)
    bias = model.layers[-1].bias
    bias.assign(bias + 1)
    (found,) = model.signatures["serving_default"](tf.constant(x)).values()
    np.testing.assert_allclose(found, before + 1, atol=1e-5)
    model.save(str(tmp_path / "again.keras" if zoo.LINE >= (2, 16) else tmp_path / "again"))


def test_a_link_out_of_the_folder_needs_trust(tmp_path):
    path = files.unpacked("text-2.22.keras", tmp_path)
    shutil.unpack_archive(str(path), str(tmp_path / "folder"), "zip")
    vocabulary = next((tmp_path / "folder").rglob("vocabulary.txt"))
    vocabulary.rename(tmp_path / "outside.txt")
    vocabulary.symlink_to(tmp_path / "outside.txt")
    with pytest.raises(tfcompat.ModelFileError, match=r"vocabulary\.txt' is a link to a file out"):
        load(tmp_path / "folder")
    assert_as_saved(load(tmp_path / "folder", trust=True, compile=False), path)


def test_a_fault_of_ours_is_no_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "assign", lambda pairs: pairs.missing)
    with pytest.raises(tfcompat.ModelFileError, match="the fault is tfcompat's") as error:
        load(files.unpacked(SMALL, tmp_path))
    assert "damaged" not in str(error.value)
