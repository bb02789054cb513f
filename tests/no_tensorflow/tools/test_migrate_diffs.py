"""The diff of ``tfcompat migrate`` gives the bytes that ``--write`` gives."""

import argparse
import base64
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tfcompat._tools.cli import migrate

OLD = "import tensorflow as tf\nx = 'é'\ntf.log(1)\n"
NOTEBOOK = {"cells": [{"cell_type": "code", "source": OLD.splitlines(True)}]}
FILES = {
    "mark.py": OLD.encode("utf-8-sig"),
    "src/latin.py": f"# coding: latin-1\n{OLD}".encode("latin-1"),
    "src/japanese.py": f"# coding: shift_jis\n{OLD}".replace("é", "表").encode("shift_jis"),
    "windows.py": OLD.replace("\n", "\r\n").encode("utf-8-sig"),
    "mixed.py": OLD.replace("\n", "\r\n", 1).replace("'\n", "'\r").encode(),
    "MAC.PY": OLD.replace("\n", "\r").encode(),
    "unended.py": OLD.rstrip().encode(),
    "breaks.py": OLD.replace("é'\n", "\x0b\x1c\x85\u2028'\n\x0c\n").encode(),
    "my földer/my träin.py": OLD.encode(),
    'a "b"\t\\é.py': OLD.encode(),
    "jupyter.IPYNB": json.dumps(NOTEBOOK, indent=1, ensure_ascii=False).encode("utf-8-sig"),
    "kaggle.ipynb": json.dumps(NOTEBOOK).encode(),
}


def run(path, **flags):
    options = {
        "write": False,
        "check": False,
        "json": False,
        "own": None,
        "oldest": None,
        "verify": None,
        **flags,
    }
    return migrate.run(argparse.Namespace(paths=[Path(path)], **options))


def put_files():
    for name, data in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(data)


def contents():
    return {name: Path(name).read_bytes() for name in FILES}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", ["git apply", "patch -p1"])
def test_the_diff_applies(command, capsysbinary):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command}")
    put_files()
    assert run(Path.cwd()) == 1
    subprocess.run(command.split(), input=capsysbinary.readouterr().out, check=True)
    patched = contents()
    put_files()
    assert run(".", write=True) == 0
    assert patched == contents() and not set(patched.values()) & set(FILES.values())


def test_json_has_the_diff_as_text_and_as_bytes(capsysbinary):
    put_files()
    run(".")
    patch = capsysbinary.readouterr().out
    run(".", json=True)
    files = {each["path"]: each for each in json.loads(capsysbinary.readouterr().out)["files"]}
    assert b"".join(base64.b64decode(each["patch_base64"]) for each in files.values()) == patch
    assert " x = 'é'\n" in files["src/latin.py"]["diff"]
    assert "\n+tf.math.log(1)\n" in files["kaggle.ipynb"]["diff"]


@pytest.mark.parametrize(
    "name, data, code",
    [
        ("a.py", OLD.encode("utf-16"), "TFC001"),
        ("a.ipynb", json.dumps(NOTEBOOK).encode("utf-16"), "TFC001"),
        ("a.ipynb", b'{"cells": [', "TFC001"),
        ("a.py", b"from nets import model\nmodel.fit_generator(g)\n", "TFC105"),
        ("a.py", b"from nets import model\nmodel.fit(g,\n  workers=2)\n", "TFC105"),
    ],
)
def test_a_file_that_does_not_spell_tensorflow_is_not_taken_for_clean(name, data, code, capsys):
    Path(name).write_bytes(data)
    assert run(".", check=True) == 1 and code in capsys.readouterr().out
