"""Run one of our modules under another interpreter, and learn how it ended.

The command line never imports TensorFlow, so an import that crashes or hangs cannot take it along.
The child gets this copy of tfcompat, and needs none of its own.
"""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import IO, Iterator, Mapping, NamedTuple, Sequence

from tfcompat._errors import InputError
from tfcompat._tools import warden

#: The file in which the child leaves its answer, in the folder that is its first argument.
RESULT = "result.json"
_ERROR, _STACK = "error.json", "stack.txt"
#: How many bytes are kept of the end of a child's output.
_TAIL = 1 << 16
_START = """\
import sys
if sys.version_info < (3, 7):
    sys.exit("tfcompat needs Python 3.7 or newer, not " + sys.version.split()[0])
from {module} import main
main(*sys.argv[1:])
"""


class Failure(NamedTuple):
    """How a child ended, if not well."""

    message: str
    #: Files and line numbers, from the outside in.
    frames: list[tuple[str, int]]


class Outcome(NamedTuple):
    """What a child left."""

    result: str | None
    failure: Failure | None
    seconds: float


def interpreter(given: str) -> str:
    """The Python that is meant by a path, a command's name or an environment's folder."""
    path = os.path.expanduser(given)
    inside = [os.path.join(path, "bin", "python"), os.path.join(path, "Scripts", "python.exe")]
    # The folder comes first: "env" is also a command's name.
    found = next(filter(None, map(shutil.which, [*inside, path])), None)
    if found is None:
        raise InputError(f"There is no Python at {given}. Give an interpreter, or a venv's folder.")
    return os.path.abspath(found)  # Following its link would leave the environment.


def run(
    python: str,
    module: str,
    arguments: Sequence[str] = (),
    *,
    timeout: float | None,
    variables: Mapping[str, str] | None = None,
    show_output: bool = False,
) -> Outcome:
    """Call the module's ``main`` with a folder and the arguments.

    Neither the child nor what it starts outlives this call, even if this process is killed.
    """
    with contextlib.ExitStack() as stack:
        name = tempfile.mkdtemp(prefix="tfcompat-")
        stack.callback(shutil.rmtree, name, ignore_errors=True)
        folder = Path(name)
        # Our parent folder would bring other packages with it, made for another Python.
        shutil.copytree(Path(__file__).parents[1], folder / "tfcompat")
        (folder / "tfcompat-start.py").write_text(_START.format(module=module))
        given = {**os.environ, **(variables or {})}
        path = os.pathsep.join(filter(None, [name, given.get("PYTHONPATH")]))
        command = [python, str(folder / "tfcompat-start.py"), name, *arguments]
        started = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, "-I", "-S", warden.__file__, name, *command],
            env={**given, "PYTHONPATH": path},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=sys.stderr if show_output else subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        assert child.stdin
        stack.callback(child.wait)
        stack.callback(child.stdin.close)
        output = _Tail(child.stdout)
        try:
            child.wait(timeout)
            status = int(_read(folder / warden.STATUS) or child.returncode)
            failure = _failure(folder, status, output) if status else None
        except subprocess.TimeoutExpired:
            with contextlib.suppress(subprocess.TimeoutExpired, BrokenPipeError):
                child.stdin.write(b".")  # It answers with its stack.
                child.wait(5)
            failure = Failure(f"no end after {timeout:g} s", _dumped_frames(folder))
        return Outcome(_read(folder / RESULT) or None, failure, time.perf_counter() - started)


class _Tail:
    """Reads a child's output as it comes, and keeps only the end."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        self._end = b""
        self._reader = threading.Thread(target=self._read, args=[pipe], daemon=True)
        self._reader.start()

    def _read(self, pipe: IO[bytes] | None) -> None:
        if pipe:
            with pipe:
                for block in iter(lambda: pipe.read(_TAIL), b""):
                    self._end = (self._end + block)[-_TAIL:]

    def last_words(self) -> str:
        """The last line, as an addition to a message."""
        self._reader.join(5)
        lines = self._end.decode("utf-8", "replace").strip().splitlines()
        return f' (its last output: "{lines[-1].strip()[:300]}")' if lines else ""


def _read(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.exists() else ""


def _failure(folder: Path, status: int, output: _Tail) -> Failure:
    if (folder / _ERROR).exists():
        return Failure(*json.loads(_read(folder / _ERROR)))
    names = {-each.value: each.name for each in signal.Signals}
    how = f"killed by {names[status]}" if status in names else f"exit status {status}"
    return Failure(how + output.last_words(), _dumped_frames(folder))


def _dumped_frames(folder: Path) -> list[tuple[str, int]]:
    """The main thread's frames, which ``faulthandler`` lists last and from the inside out."""
    stack = _read(folder / _STACK).rpartition("most recent call first")[2]
    found = re.findall(r'File "(.+)", line (\d+)', stack)
    return [(_unescaped(name), int(line)) for name, line in reversed(found)]


def _unescaped(name: str) -> str:
    # ``faulthandler`` writes ASCII.
    escape = r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})"
    return re.sub(escape, lambda match: chr(int(match.group(1)[1:], 16)), name)


def in_words(error: BaseException) -> str:
    """An error's type and gist. AutoGraph and Keras put theirs below a traceback."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if lines and re.match(r"in (user|converted) code", lines[0]):
        return next(
            (line for line in lines if re.match(r"\w+(Error|Exception): ", line)), lines[-1]
        )
    text = re.sub(r"\x1b\[\d+m", "", " ".join(lines))
    return f"{type(error).__name__}: {text[:300]}{'...' * (len(text) > 300)}".rstrip(": ")


@contextlib.contextmanager
def reporting_failure(folder: str) -> Iterator[None]:
    """In the child: leave word of an exception, a fatal signal or a timeout."""
    stack = os.open(os.path.join(folder, _STACK), os.O_WRONLY | os.O_CREAT)
    faulthandler.enable(stack)
    if hasattr(faulthandler, "register"):
        faulthandler.register(signal.SIGTERM, stack, chain=True)
    try:
        yield
    except BaseException as error:
        frames = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename:
            frames.append((error.filename, error.lineno or 1))
        with open(os.path.join(folder, _ERROR), "w") as file:
            json.dump([in_words(error), frames], file)
        raise
