"""Run the user's own command on copies of a project, before and after the rewrites."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence
from xml.etree import ElementTree

from tfcompat._errors import InputError
from tfcompat._tools.migrate import engine, search
from tfcompat._tools.migrate.notices import Notice
from tfcompat._tools.migrate.plans import Result

_COMMAND = "the command"
_LAST_LINES = 15


class Fault(NamedTuple):
    """The first rewrite after which something no longer passes."""

    path: Path
    notice: Notice
    #: What no longer passes, and the end of the command's output.
    lost: list[str]
    output: str


class _Run(NamedTuple):
    #: The command itself if it ended well, and the tests that pytest counted as passed.
    passed: frozenset[str]
    output: str


class _Step(NamedTuple):
    """One rewrite, and those before it in its pass."""

    result: Result
    made: engine.Pass
    count_in_pass: int


def first_fault(command: str, paths: Sequence[Path], results: Sequence[Result]) -> Fault | None:
    """``None`` if all that passed before the rewrites passes after them.

    Raises:
        InputError: Nothing passes before the rewrites, or it does so only at times.
    """
    steps = [
        _Step(result, made, count + 1)
        for result in results
        for made in result.outcome.passes
        for count in range(len(made.rewrites))
    ]
    if not steps:
        return None
    root = _root(paths)
    before = _run(command, root, [])
    if not before.passed:
        raise InputError(
            f"`{command}` fails before any rewrite, so it verifies nothing:\n{before.output}"
        )
    good, bad, failing = 0, len(steps), _run(command, root, steps)
    if before.passed <= failing.passed:
        return None
    while bad - good > 1:
        middle = (good + bad) // 2
        run = _run(command, root, steps[:middle])
        good, bad, failing = (
            (middle, bad, failing) if before.passed <= run.passed else (good, middle, run)
        )
    if not good and not before.passed <= _run(command, root, []).passed:
        raise InputError(f"`{command}` passes only at times, so it verifies nothing.")
    result, made, count = steps[bad - 1]
    lost = sorted(before.passed - failing.passed - {_COMMAND}) or [_COMMAND]
    return Fault(result.path, made.rewrites[count - 1].notice, lost, failing.output)


def _root(paths: Sequence[Path]) -> Path:
    """The folder that is copied: the current one, or else the one that holds the paths."""
    folders = [(path.resolve() if path.is_dir() else path.resolve().parent) for path in paths]
    common, here = Path(os.path.commonpath(folders)), Path.cwd().resolve()
    return here if here in [common, *common.parents] else common


def _run(command: str, root: Path, steps: Sequence[_Step]) -> _Run:
    print(f"Running `{command}` on a copy with {len(steps)} rewrite(s).", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="tfcompat-") as name:
        scratch = Path(name).resolve()
        copy, report, log = scratch / (root.name or "root"), scratch / "tests.xml", scratch / "log"
        _copy(root, copy)
        for result, made, count in {step.result.path: step for step in steps}.values():
            assert result.document
            cells = engine.rewritten(result.document, made, count)
            (copy / result.path.resolve().relative_to(root)).write_bytes(
                result.document.encoded(cells)
            )
        # The copy must win over the project itself, which may be on the path or installed.
        given = _in_copy(os.environ.get("PYTHONPATH", ""), root, copy)
        reporting = shlex.quote(f"--junitxml={report}")
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, [given, str(copy), str(copy / "src")])),
            "PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} {reporting}",
        }
        status = _shell(_in_copy(command, root, copy), copy, variables, log)
        lines = log.read_text("utf-8", "replace").splitlines()[-_LAST_LINES:]
        passed = [*_passed_tests(report), *[_COMMAND] * (status == 0)]
        return _Run(frozenset(passed), "\n".join(lines))


def _in_copy(text: str, root: Path, copy: Path) -> str:
    return re.sub(rf"{re.escape(str(root))}(?![\w.-])", lambda _: str(copy), text)


def _copy(root: Path, copy: Path) -> None:
    """Environments are linked, and so is what a link leads to outside of the project."""
    copy.mkdir()
    pending = [root]
    for folder in pending:  # It grows.
        for path in folder.iterdir():
            twin = copy / path.relative_to(root)
            if path.name == "__pycache__" or path == copy.parent:
                continue
            if path.is_symlink() or (path.is_dir() and search.is_environment(path)):
                target = os.path.realpath(path)
                twin.symlink_to(_in_copy(target, root, copy) if path.is_symlink() else target)
            elif path.is_dir():
                twin.mkdir()
                pending.append(path)
            elif path.is_file():
                shutil.copy2(path, twin)


def _shell(command: str, folder: Path, variables: dict[str, str], log: Path) -> int:
    """Nothing that the command starts outlives it."""
    with log.open("wb") as output:
        child = subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        return child.wait()
    finally:
        with contextlib.suppress(ProcessLookupError, AttributeError):  # Windows has no groups.
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()


def _passed_tests(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        if case.get("name") and not {each.tag for each in case} & {"failure", "error", "skipped"}:
            yield f"{case.get('classname')}::{case.get('name')}"
