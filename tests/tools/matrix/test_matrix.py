"""``tfcompat matrix``."""

import asyncio
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import rattler
import yaml

from tests.support.commands import BIN, ONLINE, base_python, call, refusal, report, tfcompat
from tests.support.isolation import ROOT

THEIRS = """\
# Our tests, écrits à la main.
[tox]
envlist = py312

[testenv]
; Keep this comment.
deps =
    -r{toxinidir}/requirements.txt
setenv =
    GREETING = 100%
commands = python check.py"""
CHECK = """\
import os, six, tensorflow as tf
print("ran on", tf.__version__, tf.keras.Model.__module__.split(".")[0], os.environ["GREETING"])
"""


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def tox(*arguments):
    path = os.pathsep.join([*(str(base_python(v).parent) for v in ("3.7", "3.13")), ONLINE["PATH"]])
    variables = {**ONLINE, "PATH": path, "UV_SYSTEM_CERTS": "1"}
    return call(sys.executable, "-m", "tox", *arguments, **variables).stdout


def test_the_workflows_steps_run_on_a_machine_without_the_old_python(tmp_path):
    Path("test_it.py").write_text(
        "import sys, tensorflow as tf\ndef test_it(): print(tf.__version__, sys.base_prefix)"
    )
    Path("pytest.ini").write_text("[pytest]\naddopts = -s")
    tfcompat("matrix", "--tf", "1.13")
    job = yaml.safe_load(Path(".github/workflows/tensorflow.yml").read_text())["jobs"]["test"]
    (entry,) = job["strategy"]["matrix"]["include"]
    runner = {"PATH": str(BIN), "RUNNER_TEMP": str(tmp_path), "UV_SYSTEM_CERTS": "1"}
    for step in job["steps"][-2:]:  # The others check out, and install what this Python has.
        script = re.sub(r"\$\{\{ matrix\.(\w+) \}\}", lambda name: entry[name[1]], step["run"])
        shell = sys.executable if step.get("shell") == "python" else shutil.which("bash")
        printed = call(shell, "-c", script, **{**ONLINE, **runner}).stdout
    assert f"1.13.2 {tmp_path / 'python'}" in printed and "1 passed" in printed


def test_real_tox_runs_it_with_the_projects_own_settings():
    Path("tox.ini").write_bytes(THEIRS.replace("\n", "\r\n").encode("utf-8-sig"))
    Path("requirements.txt").write_text("six\ntensorflow>=1.13\n")
    Path("check.py").write_text(CHECK)
    tfcompat("matrix", "--tf", "1.13", "2.22-tf_keras")
    printed = tox("-m", "tensorflow")
    assert "ran on 1.13.2 tensorflow 100%" in printed and "ran on 2.22.0 tf_keras 100%" in printed


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_it_keeps_what_is_there_and_a_second_run_changes_nothing(newline, encoding):
    theirs, later = THEIRS.replace("\n", newline).encode(encoding), b"[flake8]" + newline.encode()
    Path("tox.ini").write_bytes(theirs)
    Path("tox.ini").chmod(0o640)
    assert len(report("matrix", "--tf", "2.8..2.12")["environments"]) == 5
    Path("tox.ini").write_bytes(Path("tox.ini").read_bytes() + later)
    before = files()
    assert not any(report("matrix", "--tf", "2.8..2.12")["changed"].values())
    assert files() == before and b"tensorflow==2.10.1\n" in before["constraints/tf2.10.txt"]

    tfcompat("matrix", "--tf", "2.1")
    text = Path("tox.ini").read_bytes()
    assert text.startswith(theirs) and text.endswith(later) and text.count(b"[testenv:") == 1
    assert text.count(b"\n") == text.count(newline.encode())
    assert Path("tox.ini").stat().st_mode & 0o777 == 0o640


def test_the_workflow_passes_actionlint(tmp_path):
    async def install():
        found = await rattler.solve(
            ["conda-forge"], ["actionlint"], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(found, tmp_path / "tools", show_progress=False)

    asyncio.run(install())
    tfcompat("matrix", "--tf", "1.15", "2.10", "latest")
    workflow = Path(".github/workflows/tensorflow.yml")
    assert '{ environment: tf2.10, python: "3.10" }' in workflow.read_text()
    actionlint = (tmp_path / "tools/bin/actionlint", workflow)
    call(*actionlint, *(ROOT / ".github/workflows").iterdir())
    workflow.write_text(workflow.read_text().replace("matrix.python", "matrix.pyhton"))
    call(*actionlint, status=1)


@pytest.mark.parametrize("newline", ["\n", "\r"])
def test_a_requirement_that_defeats_the_matrix_is_reported(newline):
    Path("my reqs.txt").write_text("# All:\ntensorflow==2.8.4  # ours\n", newline=newline)
    found = report("matrix", "--tf", "2.8", "2.9", "-r", "my reqs.txt", status=1)
    assert found["warnings"] == [
        "Your requirement tensorflow==2.8.4 does not fit 2.9. Loosen or remove it."
    ]


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("tox.ini", "[testenv:tf2.8]\n", "of your own"),
        ("tox.ini", "deps = none\n", "no section headers"),
        ("tox.ini", "# begin: tfcompat matrix\n[mine]\n", "without its partner"),
        ("pyproject.toml", "[tool.tox]\n", "would hide"),
        ("constraints/tf2.8.txt", "numpy<2\n", "a file of your own"),
        (".github", "a file", "Cannot write"),
    ],
)
def test_a_refusal_writes_nothing(name, text, cause):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    assert cause in refusal("matrix", "--tf", "2.8")
    assert files() == {name: text.encode()}
