"""A model file runs no code, reaches no other file and takes no more memory than it justifies."""

import json
import random
import sys

import h5py
import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import model_files as files
from tests.support import model_zoo as zoo
from tests.support.marks import later_lines

KERNEL = "model_weights/dense/dense/kernel:0"


def refused(path, message, **arguments):
    with pytest.raises(tfcompat.ModelFileError, match=message):
        tfcompat.load_model(path, **arguments)


@pytest.fixture
def h5(tmp_path):
    tf.keras.backend.clear_session()
    return files.unpacked("classic-1.13.h5", tmp_path)


@pytest.fixture
def archive(tmp_path):
    tf.keras.backend.clear_session()
    return files.unpacked("custom-2.22.keras", tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "It is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\x80\x04N.", "pickle"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"PK\x03\x04 and no more", "damaged or cut short"),
    ],
)
def test_what_is_no_model_is_named(content, message, tmp_path):
    (tmp_path / "model.h5").write_bytes(content)
    refused(tmp_path / "model.h5", message)


def test_wrong_arguments(tmp_path):
    refused(tmp_path / "nothing", "no such file")
    refused(tmp_path, "neither saved_model.pb nor")
    for arguments in ({"path": 3}, {"custom_objects": [print]}, {"trust": "no"}):
        with pytest.raises(tfcompat.InputError, match=f"{next(iter(arguments))} must be"):
            tfcompat.load_model(**{"path": tmp_path, **arguments})


def test_a_module_is_imported_only_with_trust(archive, tmp_path, monkeypatch):
    (tmp_path / "my_gates.py").write_text("from tests.support.model_zoo import Gate")
    monkeypatch.syspath_prepend(str(tmp_path))
    layers = lambda config: config["config"]["layers"][1:]  # noqa: E731
    files.edit_keras(
        archive, lambda config: [each.update(module="my_gates") for each in layers(config)]
    )
    refused(archive, "needs the class Gate")
    assert "my_gates" not in sys.modules
    assert isinstance(tfcompat.load_model(archive, trust=True).layers[1], zoo.Gate)
    del sys.modules["my_gates"]


def test_bytecode_within_a_custom_layers_config_is_refused(archive):
    hidden = {"class_name": "Lambda", "config": {"function": ["AAAA", None, None]}}
    files.edit_keras(
        archive, lambda config: files.layer_in(config, "Gate")["config"].update(inner=hidden)
    )
    refused(archive, "holds bytecode", custom_objects=files.CUSTOM)


@pytest.mark.parametrize(
    ("name", "python"), [("with_lambda-1.15.h5", (3, 7)), ("with_lambda-2.15.keras", (3, 11))]
)
def test_bytecode_of_another_python_is_an_error(name, python, tmp_path):
    path = files.unpacked(name, tmp_path)
    if sys.version_info[:2] == python:
        x, _, before, _ = zoo.recorded(path)
        files.assert_predicts(tfcompat.load_model(path, trust=True), x, before)
    elif (python, sys.version_info[:2]) != ((3, 11), (3, 12)):  # There this code means the same.
        refused(path, "bytecode of another Python", trust=True)


@pytest.mark.parametrize(
    "function", ["io.write_file", "py_function", "math.sys", "keras.utils.get_file"]
)
def test_an_op_layer_only_computes(function, tmp_path):
    path = files.unpacked("operators-2.8.h5", tmp_path)
    files.edit_h5(
        path,
        lambda config: files.layer_in(config, "TFOpLambda")["config"].update(function=function),
    )
    refused(path, f"applies tf.{function}, which")


@pytest.mark.parametrize("op", ["ReadFile", "PyFuncStateless", "ImmutableConst"])
def test_a_raw_op_only_computes(op, tmp_path):
    path = files.unpacked("operators-1.15.h5", tmp_path)
    files.edit_h5(
        path,
        lambda config: files.layer_in(config, "TensorFlowOpLayer")["config"]["node_def"].update(
            op=op
        ),
    )
    refused(path, f"applies {op}, which")


def test_a_vocabulary_is_read_from_no_other_file(tmp_path):
    path = files.unpacked("text-2.22.keras", tmp_path)
    files.edit_keras(
        path,
        lambda config: files.layer_in(config, "StringLookup")["config"].update(vocabulary=__file__),
    )
    refused(path, "reads the file")


@later_lines
@pytest.mark.skipif(not tf.executing_eagerly(), reason="a stored graph needs TensorFlow 2")
def test_a_graph_that_writes_a_file_needs_trust(tmp_path, caplog):
    note, module = tmp_path / "note", tf.Module()

    @tf.function
    def inner():
        tf.io.write_file(str(note), "it ran")

    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def serve(x):
        inner()
        return x * module.factor

    module.factor = tf.Variable(3.0)
    tf.saved_model.save(module, str(tmp_path / "graph"), signatures=serve)
    refused(tmp_path / "graph", "has the ops WriteFile")
    assert not note.exists()
    model = tfcompat.load_model(tmp_path / "graph", trust=True)
    assert "lacks Keras's metadata" in caplog.text
    files.assert_predicts(model, [np.ones((1, 2), "float32")], [np.full((1, 2), 3)])
    assert note.exists()


@pytest.mark.parametrize(
    "way", ["external link", "soft link", "external storage", "virtual", "circle"]
)
def test_hdf5_stays_within_its_file(way, h5, tmp_path):
    other = str(tmp_path / "other")
    with h5py.File(str(h5), "r+") as file:
        shape = file[KERNEL].shape
        del file[KERNEL]
        if way == "external storage":
            file.create_dataset(KERNEL, shape, "f4", external=[(other, 0, 10**6)])
        elif way == "virtual":
            layout = h5py.VirtualLayout(shape, "f4")
            layout[:] = h5py.VirtualSource(other, "data", shape)
            file.create_virtual_dataset(KERNEL, layout)
        else:
            links = {
                "external link": h5py.ExternalLink(other, "data"),
                "soft link": h5py.SoftLink("/x"),
            }
            file[KERNEL] = links.get(way, file["model_weights"])
    refused(h5, "levels of groups" if way == "circle" else "which is never (followed|read)")


@pytest.mark.parametrize("name", ["../x", "/x", "assets/../../x", "..\\x", "C:x"])
def test_an_archive_stays_within_itself(name, archive):
    files.edit_zip(archive, lambda entries: entries.update({name: b""}))
    refused(archive, "points outside the archive")


def test_a_huge_dataset_is_never_read(h5):
    with h5py.File(str(h5), "r+") as file:
        file.create_dataset("huge", (10**6, 10**6), "f4", chunks=(10, 10))
    refused(h5, "bytes when unpacked, and the limit is")


def test_huge_settings_take_no_memory(h5):
    files.edit_h5(h5, lambda config: files.layer_in(config, "Dense")["config"].update(units=10**12))
    refused(h5, "asks for weights of the shape")


@pytest.mark.parametrize("depth", [200, 200_000])
def test_deep_json_is_refused(depth, archive):
    files.edit_zip(
        archive, lambda entries: entries.update({"config.json": "[" * depth + "]" * depth})
    )
    refused(archive, "nest")


def test_a_weight_that_was_never_written_is_not_taken_for_zeros(h5):
    with h5py.File(str(h5), "r+") as file:
        shape = file[KERNEL].shape
        del file[KERNEL]
        file.create_dataset(KERNEL, shape, "f4")
    refused(h5, "never written")


def damaged(data, chance):
    """Cut short, or with a few bytes changed."""
    if chance.random() < 0.3:
        return data[: chance.randrange(len(data))]
    changed = bytearray(data)
    for _ in range(chance.choice([1, 4, 30])):
        changed[chance.randrange(len(data))] = chance.randrange(256)
    return bytes(changed)


def garbled(config, chance):
    """Replace or delete one value, anywhere in a config."""
    places, waiting = [], [config]
    for each in waiting:
        keys = list(each) if isinstance(each, dict) else range(len(each))
        places += [(each, key) for key in keys]
        waiting += [each[key] for key in keys if isinstance(each[key], (dict, list))]
    holder, key = chance.choice(places)
    others = [None, -1, 0, 10**12, 0.5, "", "os.system", [], {}, [[]], {"class_name": "Lambda"}]
    holder[key] = chance.choice(others)
    if chance.random() < 0.2:
        del holder[key]


def outcome(path):
    """Any error but ours fails the test."""
    tf.keras.backend.clear_session()
    try:
        return isinstance(tfcompat.load_model(path, custom_objects=files.CUSTOM), tf.keras.Model)
    except tfcompat.ModelFileError:
        return False


def fuzz(name, folder, seeds):
    """Whether each changed file loads."""
    path, found = files.unpacked(name, folder), []
    parts = sorted(each for each in path.rglob("*") if each.is_file()) if path.is_dir() else [path]
    for seed in seeds:
        chance = random.Random(seed)
        part = chance.choice(parts)
        whole = part.read_bytes()
        if path.is_dir() or seed % 2:
            part.write_bytes(damaged(whole, chance))
        else:
            edit = files.edit_h5 if name.endswith(".h5") else files.edit_keras
            edit(path, lambda config, chance=chance: garbled(config, chance))
        found.append(outcome(path))
        part.write_bytes(whole)
    return found


@later_lines
@pytest.mark.parametrize(
    "name", ["with_lambda-1.15.h5", "custom-2.22.keras", "deferred-2.4.savedmodel"]
)
def test_a_fuzzed_file_loads_or_gets_our_error(name, tmp_path):
    assert fuzz(name, tmp_path, range(20)).count(False) >= 5


def test_json_that_is_no_model(tmp_path, h5):
    (tmp_path / "classic-1.13.json").write_text(json.dumps({"labels": ["cat"]}))
    refused(tmp_path / "classic-1.13.json", "describes no Keras model")
