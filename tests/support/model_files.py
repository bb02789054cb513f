"""The stored files of ``model_zoo``, and ways to change their JSON."""

import json
import zipfile

import h5py
import numpy as np
import pytest

from tests.support import model_zoo as zoo
from tests.support.isolation import ROOT

ARCHIVES = sorted((ROOT / "tests" / "fixtures" / "saved_models").glob("*.zip"))
CUSTOM = {"Gate": zoo.Gate, "double": lambda x: x * 2 + 1}
saves_stacked_cells = pytest.mark.skipif(
    zoo.LINE < (2, 2), reason="plain Keras gives their weights one name, and cannot save them"
)


def _names(archive):
    with zipfile.ZipFile(archive) as file:
        return {name.partition("/")[0] for name in file.namelist() if not name.endswith(".npz")}


NAMES = sorted(name for archive in ARCHIVES for name in _names(archive))


def unpacked(name, folder):
    """The path of one file, such as ``classic-1.15.h5``, with its predictions beside it."""
    stem = name.rpartition(".")[0]
    with zipfile.ZipFile(ARCHIVES[0].with_name(f"{stem.partition('-')[2]}.zip")) as file:
        wanted = [each for each in file.namelist() if each.startswith((name, f"{stem}.npz"))]
        file.extractall(folder, wanted)
    return folder / name


def assert_predicts(model, x, expected, tolerance=1e-4):
    predicted = zoo.as_list(model.predict(zoo.fed(x), verbose=0))
    assert len(predicted) == len(expected)
    for ours, theirs in zip(predicted, expected):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * abs(theirs).max())


def edit_h5(path, change, attribute="model_config"):
    """Call ``change`` with the config, and save what it leaves."""
    with h5py.File(str(path), "r+") as file:
        config = json.loads(file.attrs[attribute])
        change(config)
        file.attrs[attribute] = json.dumps(config)


def edit_zip(path, change):
    """Call ``change`` with a dict of all entries, and save what it leaves."""
    with zipfile.ZipFile(path) as file:
        entries = {name: file.read(name) for name in file.namelist()}
    change(entries)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in entries.items():
            file.writestr(name, data)


def edit_keras(path, change):
    """Like ``edit_h5``, for a ``.keras`` file."""

    def in_entries(entries):
        config = json.loads(entries["config.json"])
        change(config)
        entries["config.json"] = json.dumps(config)

    edit_zip(path, in_entries)


def layer_in(config, kind):
    return next(each for each in config["config"]["layers"] if each["class_name"] == kind)
