"""The environments that ``compare`` builds."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import BIN, ONLINE, call, refusal, report, tfcompat
from tfcompat._releases import names
from tfcompat._tools.environments import cache

COMPARE = ("compare", "script.py", "--tf", "1.13", "--save", "base.json")


@pytest.fixture(autouse=True)
def own_cache(project, monkeypatch):
    monkeypatch.setenv("TFCOMPAT_CACHE", str(project / "the cache"))
    Path("script.py").write_text("import sys\nopen('pythons', 'a').write(sys.executable + '\\n')")


def start():
    return subprocess.Popen(
        [BIN / "tfcompat", *COMPARE], stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def states():
    return [entry["state"] for entry in report("cache", "list")["environments"]]


def test_an_interrupt_then_two_runs_at_once_then_cleaning():
    first = start()
    next(line for line in first.stderr if "Resolved" in line)
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    assert states() == ["incomplete"]

    printed = [each.communicate()[1] for each in [start(), start()]]
    assert sum("building its environment" in each for each in printed) == 1
    one, other = Path("pythons").read_text().splitlines()
    assert one == other and states() == ["ready"]
    assert call(one, "-c", "import tensorflow as tf; print(tf.__version__)").stdout == "1.13.2\n"

    with cache.environment(names.one("1.13"), []):
        assert "in use" in tfcompat("cache", "clean", status=1).stdout
    assert "No environments" in tfcompat("cache", "clean", "--tf", "2.8").stdout
    assert "removed" in tfcompat("cache", "clean").stdout and states() == []


def test_requirements_are_added_and_tensorflow_stays():
    Path("more").mkdir()
    Path("more/of them.txt").write_bytes(
        "toml==0.10.2 \\\r\n  --hash=sha256:00\r\n".encode("utf-16")
    )
    Path("my reqs.txt").write_bytes(
        "# Dépendances\r\n\r\ntensorflow==2.15.0\r\nnumpy==1.26.4  # frozen\r\ntfcompat\r\n"
        "-r more/of them.txt\r\ntensorflow-text\r\n".encode("utf-8-sig")
    )
    done = tfcompat(
        "compare", "script.py", "--tf", "2.8", "-r", "my reqs.txt", "--save", "b", status=1
    )
    assert "its pins take the place of numpy==1.26.4" in done.stderr
    listed = call(
        BIN / "uv", "pip", "freeze", "--python", Path("pythons").read_text().strip()
    ).stdout
    assert {"tensorflow-cpu==2.8.4", "numpy==1.23.5", "toml==0.10.2"} <= set(listed.split())
    # It asks for the distribution "tensorflow", at its own line.
    assert "tensorflow-text==2.8." in listed and "tensorflow==" not in listed


def test_requirements_that_cannot_fit():
    Path("reqs.txt").write_text("pandas>=2\n")
    assert "must fit Python 3.7" in refusal(*COMPARE, "-r", "reqs.txt")
    assert states() == [] and not Path("pythons").exists()
    Path("reqs.txt").write_text("-r reqs.txt\n")
    assert "includes itself" in refusal(*COMPARE, "-r", "reqs.txt")
    assert "Cannot read none.txt" in refusal(*COMPARE, "-r", "none.txt")


def test_a_pin_without_a_wheel_is_named_and_another_python_takes_it():
    Path("reqs.txt").write_text("--only-binary :all:\ntoml==0.10.2\nregex==2020.1.8\n")
    Path("script.py").write_text("import regex, sys, tensorflow; print(sys.version_info[:2])")
    run = ("run", "script.py", "--tf", "2.8", "-r", "reqs.txt")
    advice = refusal(*run).splitlines()[-1]
    assert "regex==2020.1.8 has no wheel for Python 3.9, only for 3.7, 3.8." in advice
    assert "--python-version 3.8" in advice and "toml" not in advice
    assert tfcompat(*run, "--python-version", "3.8").stdout == "(3, 8)\n"
    assert "one of 3.7, 3.8, 3.9, 3.10." in refusal(*run, "--python-version", "3.12")


def test_the_newest_line_has_tensorboard_also_where_version_0_2_built_it():
    script = "import tensorflow as tf\nwith tf.summary.create_file_writer('logs').as_default():\n"
    Path("script.py").write_text(script + "    print(bool(tf.summary.scalar('loss', 1, 0)))")
    with cache.environment(names.one("2.22"), []) as python:
        assert Path(python).parents[1].name == "tf2.22-709eede2"
        call(BIN / "uv", "pip", "uninstall", "--python", python, "tensorboard", "werkzeug")
    done = tfcompat("run", "script.py", "--tf", "2.22", **ONLINE)
    assert done.stdout == "True\n" and "building" not in done.stderr


def test_a_missing_interpreter_is_fetched(project):
    code = "import pathlib, sys\nfrom tfcompat._tools.environments.pythons import find_or_fetch\n"
    code += "print(find_or_fetch('3.7', pathlib.Path(sys.argv[1])))"
    bare = {"PATH": str(BIN), "PYENV_ROOT": "none", "HOME": str(project)}
    python = call(sys.executable, "-c", code, project / "fetched", **bare).stdout.strip()
    assert python.startswith(str(project)) and "3.7." in call(python, "--version").stdout
