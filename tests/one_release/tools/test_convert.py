"""``convert`` for the running release. ``tests/tools`` runs it across real environments."""

import json
import sys

from tests.support import model_files as files
from tests.support import model_zoo as zoo
from tests.support.isolation import python
from tests.support.marks import newest_line
from tfcompat._platform.tf import has
from tfcompat._tools.cli import main


def convert(capsys, *arguments):
    status = main(["convert", "--json", *map(str, arguments)])
    printed = capsys.readouterr()
    return status, json.loads(printed.out) if printed.out else printed.err


@newest_line
@files.saves_stacked_cells
def test_plain_keras_opens_the_new_file_without_tfcompat(tmp_path, capsys):
    """Its gates have the older hard_sigmoid."""
    old, new = files.unpacked("recurrent-1.13.h5", tmp_path), tmp_path / "out" / f"new{zoo.SUFFIX}"
    status, report = convert(capsys, old, new, "--no-check")
    assert (status, report["needs"], report["unchecked"]) == (0, [], "--no-check was given")
    assert list(new.parent.iterdir()) == [new]
    python(
        "import sys, numpy as np; from tests.support import model_zoo as zoo\n"
        f"x, _, before, _ = zoo.recorded({str(old)!r})\n"
        f"model = zoo.K.models.load_model({str(new)!r})\n"
        "np.testing.assert_allclose(model.predict(x[0]), before[0], atol=1e-5)\n"
        "assert 'tfcompat' not in sys.modules"
    )


@newest_line
def test_a_file_whose_predictions_differ_is_not_kept(tmp_path, capsys):
    """The old file claims the other generation, so its hard_sigmoid is taken for the other one."""
    old, new = tmp_path / "old.h5", tmp_path / f"new{zoo.SUFFIX}"
    zoo.chain((3,), zoo.L.Dense(9, "hard_sigmoid")).save(str(old))
    with files.h5py.File(str(old), "r+") as file:
        file.attrs["keras_version"] = "2.8.0" if has.keras3 else "3.1.0"
    status, report = convert(capsys, old, new, "--old-python", sys.executable)
    assert (status, report["written"], list(tmp_path.iterdir())) == (1, False, [old])
    assert 1e-3 < report["difference"] < 0.2


@newest_line
def test_a_file_that_appears_meanwhile_is_kept(tmp_path, capsys):
    old, new, custom = tmp_path / "old.h5", tmp_path / f"new{zoo.SUFFIX}", tmp_path / "custom.py"
    zoo.chain((3,), zoo.L.Dense(2)).save(str(old))
    custom.write_text(f"import pathlib; pathlib.Path({str(new)!r}).write_text('mine')")
    status, message = convert(capsys, old, new, "--custom-objects", custom, "--no-check")
    assert (status, new.read_bytes()) == (2, b"mine") and "has appeared" in message
    assert sorted(tmp_path.glob("[!_]*")) == [custom, new, old]


def test_nothing_is_overwritten(tmp_path, capsys):
    old = files.unpacked("deferred-2.4.savedmodel", tmp_path)
    for new, words in [(old, "is never overwritten"), (old / "new.h5", "would be inside")]:
        status, message = convert(capsys, old, new)
        assert status == 2 and words in message
