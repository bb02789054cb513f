"""What differs on Windows, as far as Linux can show it: its paths, and the text of commands."""

import json
import ntpath
import os
import types

import pytest

from tfcompat._common import files
from tfcompat._tools import children, cli
from tfcompat._tools.cli import matrix


@pytest.mark.parametrize("path", [r"Q:\runs\a\b.ckpt", r"\\nobody\share\a\b.ckpt"])
def test_a_drive_that_does_not_exist(monkeypatch, path):
    asked = []

    def exists(folder):
        assert folder not in asked, "The search goes round in a circle."
        asked.append(folder)
        return False

    paths = types.SimpleNamespace(**{**vars(ntpath), "exists": exists})
    monkeypatch.setattr(files, "os", types.SimpleNamespace(path=paths))
    assert not files.can_be_created(path) and asked[-1] == ntpath.splitdrive(path)[0] + "\\"


def doctor_says(monkeypatch, capsys, failure=None, **facts):
    facts = {
        "python": "3.8.1",
        "executable": r"C:\My envs\old\python.exe",
        "platform": "Windows AMD64",
        "packages": {"pip": "23", "tensorflow": "2.8.4", "protobuf": "4.21.12"},
        "providers": ["tensorflow"],
        "requires": [],
        "legacy_keras": False,
        **facts,
    }
    outcome = children.Outcome(json.dumps(facts), failure, 1)
    monkeypatch.setattr(children, "run", lambda *_, **__: outcome)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    assert cli.main(["doctor"]) == 1
    return capsys.readouterr().out


def test_the_remedy_is_quoted_for_the_command_prompt(monkeypatch, capsys):
    printed = doctor_says(monkeypatch, capsys, **{"check:import": ["TypeError", ""]})
    assert "in the Command Prompt" in printed
    assert printed.endswith(r'  "C:\My envs\old\python.exe" -m pip install "protobuf<3.21"' "\n")


def test_an_illegal_instruction_has_a_number_there(monkeypatch, capsys):
    crash = children.Failure("exit status 3221225501", [])
    packages = {"tensorflow": "2.8.4"}
    assert "AVX" in doctor_says(monkeypatch, capsys, crash, checking="import", packages=packages)


def test_requirements_on_another_drive(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(matrix, "os", types.SimpleNamespace(path=ntpath))
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    assert cli.main(["matrix", "--tf", "2.8", "--project", str(tmp_path), "-r", r"Q:\r.txt"]) == 2
    assert "another drive" in capsys.readouterr().err and not os.listdir(tmp_path)
