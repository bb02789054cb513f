"""Large files, remote files, and the files of several workers."""

import functools
import os
import re
import shutil

import numpy as np
import pytest
import tensorflow as tf

from tests.one_release.devices.test_cluster import has_workers, in_cluster
from tests.support import reference
from tests.support.keras import assert_replicas_agree, fit, layers, scope, softmax_regression
from tests.support.marks import main_lines
from tfcompat import CheckpointError, load_checkpoint, save_checkpoint
from tfcompat._model_state import large_values

X, Y = reference.data(8)


@pytest.mark.parametrize("cut", [1, 2])
def test_a_remote_save_that_is_cut_at_a_rename(cut, tmp_path, monkeypatch):
    path, rename, calls = f"file://{tmp_path}/run", tf.io.gfile.rename, []

    def as_on_hdfs(source, target, overwrite=False):
        calls.append(target)
        if tf.io.gfile.exists(target):
            tf.io.gfile.remove(target)
        if len(calls) == cut:
            raise KeyboardInterrupt
        rename(source, target)

    save_checkpoint({"epoch": 1}, path)
    monkeypatch.setattr(tf.io.gfile, "rename", as_on_hdfs)
    with pytest.raises(KeyboardInterrupt):
        save_checkpoint({"epoch": 2}, path)
    assert load_checkpoint({}, path) == {"epoch": 1}
    save_checkpoint({"epoch": 3}, path)
    assert load_checkpoint({}, path) == {"epoch": 3} and os.listdir(tmp_path) == ["run"]


@pytest.mark.parametrize("piece", [2, 7])
def test_values_that_are_read_in_pieces(piece, tmp_path, monkeypatch):
    monkeypatch.setattr(large_values, "PIECE", piece)
    save_checkpoint(softmax_regression(), tmp_path / "run")
    model = softmax_regression(2)
    model.set_weights([weight + 1 for weight in model.get_weights()])
    load_checkpoint(model, tmp_path / "run")
    for found, expected in zip(model.get_weights(), reference.initial_weights()):
        np.testing.assert_array_equal(found, expected.astype("float32"))
    with scope(2) as strategy:
        assert_replicas_agree(strategy, model)


def extra_memory(path):
    """What loading one large weight takes, as a multiple of the file."""

    def memory(name):
        with open("/proc/self/status") as status:
            return int(re.search(rf"{name}:\s*(\d+)", status.read()).group(1)) * 1024

    layer = layers.Embedding(1 << 15, 1 << 10, embeddings_initializer="ones")
    layer.build((None, 1))
    save_checkpoint(layer, path)
    with open("/proc/self/clear_refs", "w") as peak:
        peak.write("5")
    before = memory("VmRSS")
    load_checkpoint(layer, path)
    return (memory("VmHWM") - before) / os.path.getsize(path)


@main_lines
@pytest.mark.skipif(not os.access("/proc/self/clear_refs", os.W_OK), reason="it needs Linux")
def test_loading_needs_little_more_memory_than_the_file(tmp_path):
    assert extra_memory(tmp_path / "large") < 1.3
    os.remove(tmp_path / "large")


def resume_apart(folder, number):
    """Worker 1 has an older file, a damaged one and none; and then it loads another one."""
    path, model, errors = folder / f"run{number}", softmax_regression(None), []
    fit(model, X, Y, checkpoint=path)
    older = shutil.copy(str(path), f"{path}.older")
    fit(model, X, Y, epochs=2, checkpoint=path)
    for spoil in (
        lambda: shutil.copy(older, str(path)),
        lambda: path.write_bytes(b""),
        path.unlink,
    ):
        if number:
            spoil()
        with pytest.raises(CheckpointError, match="cannot resume from one state") as error:
            fit(model, X, Y, epochs=3, checkpoint=path)
        errors.append(str(error.value))
    load_checkpoint(model, older if number else path)
    with pytest.raises(CheckpointError, match="loaded different checkpoints"):
        fit(model, X, Y)
    return errors


@has_workers
@main_lines
def test_workers_with_different_files_all_refuse(fresh, tmp_path):
    first, second = fresh(in_cluster, functools.partial(resume_apart, tmp_path))
    assert first == second and "epoch 1 " in first[0] and "no file" in first[2]
