"""Files that plain Keras wrote on other releases, held to what it predicted there."""

import json
import shutil

import h5py
import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import model_files as files
from tests.support import model_zoo as zoo
from tests.support.logs import warnings_in
from tests.support.marks import later_lines, newest_line, only_on
from tfcompat._platform.tf import has

#: The first line that can compute each model.
SINCE = {
    "classic": (1, 15),
    "operators": (1, 14),
    "attention": (2, 4),
    "mixed": (2, 0),
    "preprocessing": (2, 6),
    "text": (2, 6),
    "classic-1.13.h5": (1, 13),
    "operators-2.22.h5": (1, 13),
    "operators-2.22.keras": (1, 13),
    "operators-2.8.h5": (2, 7),  # It reshapes by a computed shape, which earlier ones lose.
}
#: Releases train these apart: they differ in embeddings, and 1.x in batch norm.
TRAINED_APART = ("recurrent", "text", "preprocessing", "mixed", "classic-1", "shared-1")
#: Other files have most of what these have.
SIMILAR = (
    "recurrent-1",
    "recurrent-2.15",
    "shared-1",
    "shared-2.22",
    "attention-2.15",
    "custom-2.15",
    "classic-1.13",
)
eager = pytest.mark.skipif(not tf.executing_eagerly(), reason="a stored graph needs TensorFlow 2")


@pytest.fixture(autouse=True)
def empty_graph():
    tf.keras.backend.clear_session()


@later_lines
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[newest_line] * n.startswith(SIMILAR)) for n in files.NAMES]
)
def test_it_predicts_and_goes_on_training_as_where_it_was_saved(name, tmp_path, caplog):
    path = files.unpacked(name, tmp_path)
    kind = name.partition("-")[0]
    if SINCE.get(name, SINCE.get(kind, (1, 13))) > zoo.LINE:
        if name.endswith("savedmodel") and tf.executing_eagerly():
            pytest.skip("whether its graph runs depends on the ops of this release")
        with pytest.raises(tfcompat.ModelFileError, match=r"These layers cannot be built:\n- '"):
            tfcompat.load_model(path)
        return
    model = tfcompat.load_model(path, custom_objects=files.CUSTOM)
    x, y, before, after = zoo.recorded(path)
    files.assert_predicts(model, x, before, 1e-2 if kind == "mixed" else 1e-4)
    assert warnings_in(caplog) == []
    has_batch_norm = kind in ("classic", "shared")
    if not name.startswith(TRAINED_APART) and (zoo.LINE >= (2, 0) or not has_batch_norm):
        model.train_on_batch(zoo.fed(x), zoo.fed(y))
        files.assert_predicts(model, x, after, 3e-4)


@newest_line
@pytest.mark.parametrize(
    "name",
    [pytest.param("recurrent-1.13.h5", marks=files.saves_stacked_cells), "operators-2.22.keras"],
)
def test_plain_keras_saves_and_opens_what_was_loaded(name, tmp_path):
    path, again = files.unpacked(name, tmp_path), tmp_path / "again.keras"
    tfcompat.load_model(path, compile=False).save(str(again))
    x, _, before, _ = zoo.recorded(path)
    files.assert_predicts(tf.keras.models.load_model(str(again), compile=False), x, before)
    files.assert_predicts(tfcompat.load_model(again), x, before)


@only_on("2.8", "2.17")
def test_our_steps_keep_the_masks_that_keras_3_16_dropped(tmp_path):
    model = tfcompat.load_model(files.unpacked("recurrent-2.22.keras", tmp_path), compile=False)
    # Zeros stand for padding, so it must not matter where they are.
    found = tfcompat.predict_dataset(model, np.array([[1, 2, 0, 0, 0], [0, 1, 0, 0, 2]]))
    np.testing.assert_allclose(*found, atol=1e-5)


@later_lines
@eager
def test_a_custom_layer_without_code_comes_back_as_its_graph(tmp_path, caplog):
    path = files.unpacked("custom-2.8.savedmodel", tmp_path)
    if zoo.LINE < (2, 8):
        pytest.skip("it has ops of a later release")
    model = tfcompat.load_model(path)
    assert "calls the stored graph" in caplog.text and "needs the class Gate" in caplog.text
    x, y, before, _ = zoo.recorded(path)
    files.assert_predicts(model, x, before)
    model.compile(tf.keras.optimizers.SGD(1e-4), "mse")
    first = model.train_on_batch(x[0], y[0])
    assert len(model.trainable_weights) == 10 and model.evaluate(x[0], y[0], verbose=0) < first


def test_one_error_lists_each_layer_without_an_equal(tmp_path):
    path = files.unpacked("recurrent-1.13.h5", tmp_path)

    def change(config):
        files.layer_in(config, "Embedding")["class_name"] = "Hashed"
        files.layer_in(config, "LSTM")["config"]["peepholes"] = True
        files.layer_in(config, "TimeDistributed")["config"]["layer"]["config"]["activation"] = "odd"

    files.edit_h5(path, change)
    with pytest.raises(tfcompat.ModelFileError) as error:
        tfcompat.load_model(path)
    _, *lines = str(error.value).splitlines()
    assert len(lines) == 3 and all("custom_objects" in line for line in lines)
    for words, line in zip(("class Hashed", "peepholes=True", "function odd"), lines):
        assert words in line


def test_an_unknown_metric_or_loss_is_named(tmp_path, caplog):
    path = files.unpacked("with_lambda-1.15.h5", tmp_path)
    files.edit_h5(path, lambda config: config.update(metrics=["dice", "mae"]), "training_config")
    model = tfcompat.load_model(path, custom_objects=files.CUSTOM)
    assert "A metric is left out: it needs the function dice" in caplog.text
    assert len(model.evaluate(np.ones((1, 3)), np.ones((1, 2)), verbose=0)) == 2
    files.edit_h5(path, lambda config: config.update(loss="tversky"), "training_config")
    tfcompat.load_model(path, custom_objects=files.CUSTOM)
    assert "not compiled: it needs the function tversky" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_architecture_with_its_weights_beside_it(encoding, tmp_path):
    whole = files.unpacked("classic-1.13.h5", tmp_path)
    with h5py.File(str(whole), "r") as file, h5py.File(str(tmp_path / "net_weights.h5"), "w") as to:
        config = json.loads(file.attrs["model_config"])
        to.attrs.update(file["model_weights"].attrs)
        for name in file["model_weights"]:
            file.copy(f"model_weights/{name}", to)
    text = json.dumps(config, indent=1).replace("\n", "\r\n")
    (tmp_path / "net.json").write_bytes(text.encode(encoding))
    x, _, before, _ = zoo.recorded(whole)
    named = "net.json" if encoding != "utf-8" else "net_weights.h5"
    files.assert_predicts(tfcompat.load_model(tmp_path / named), x, before)
    shutil.move(str(tmp_path / "net.json"), str(tmp_path / "other.json"))
    with pytest.raises(tfcompat.ModelFileError, match=r"any of classic-1.13.h5, net_weights.h5"):
        tfcompat.load_model(tmp_path / "other.json")


@only_on("2.8", "2.15")
@pytest.mark.skipif(zoo.LINE < (2, 8) or has.keras3, reason="it is Keras 2's way of saving")
def test_keras_3s_batch_norm_goes_into_a_saved_model(tmp_path):
    path, again = files.unpacked("classic-2.22.keras", tmp_path), str(tmp_path / "again")
    tfcompat.load_model(path, compile=False).save(again)
    x, _, before, _ = zoo.recorded(path)
    files.assert_predicts(tf.keras.models.load_model(again, compile=False), x, before)
