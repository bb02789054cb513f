"""Have pip fetch the companions of ``behave_as`` into the cache. No environment is changed."""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Iterable, Sequence

from tfcompat._behave_as import plan as plans
from tfcompat._behave_as.companions import is_installed
from tfcompat._behave_as.switch import RELEASE_VARIABLE
from tfcompat._errors import InputError, UnsupportedError
from tfcompat._platform import packages
from tfcompat._releases import Release, companions
from tfcompat._releases.companions import Companion

#: Wheels with compiled parts are taken for Linux on every machine, since those parts are left out.
_PLATFORMS = ("manylinux1_x86_64", "manylinux2010_x86_64", "manylinux2014_x86_64")
_LEFT_OUT = (".so", ".pyd", ".dylib", "_test.py")


class Preparation:
    """What one environment needs in order to behave as a release."""

    def __init__(self, release: Release, python: str, without: Iterable[str] = ()) -> None:
        self._packages = _packages_of(python)
        installed = plans.installed_tensorflow(self._packages)
        self.plan = plans.make(release, installed, plans.known_changes(without))

    def state_of(self, companion: Companion) -> str:
        """``installed``, ``cached`` or ``missing``."""
        if is_installed(companion, self._packages):
            return "installed"
        return "cached" if companion.folder.exists() else "missing"

    @property
    def missing(self) -> list[Companion]:
        """What is still to be fetched."""
        return [each for each in self.plan.companions if self.state_of(each) == "missing"]

    def fetch(self) -> None:
        """Fetch what is missing."""
        missing = self.missing
        if not missing:
            return
        print(
            f"Fetching {len(missing)} packages for {self.plan.named.line}, once",
            file=sys.stderr,
        )
        pinned = companions.every()
        unknown = [each for each in missing if each not in pinned]
        if unknown:
            raise UnsupportedError(
                f"TensorFlow {self.plan.installed} is newer than tfcompat's pins. Upgrade "
                f'tfcompat, or run: pip install "{unknown[0].distribution}{unknown[0].serving}"'
            )
        companions.shelf().mkdir(parents=True, exist_ok=True)
        for python in sorted({each.python for each in missing}):
            _fetch([each for each in missing if each.python == python])

    def fetch_for_a_run(self) -> None:
        """Fetch what is missing, but go on without what a script may never import."""
        try:
            self.fetch()
        except UnsupportedError as error:
            if any("tf_keras" in each.modules for each in self.missing):
                raise
            print(f"{error} Going on, since the script may need none of them.", file=sys.stderr)


def _packages_of(python: str) -> dict[str, packages.Distribution]:
    asked = subprocess.run(
        [python, "-c", "import json, sys; print('\\n' + json.dumps(sys.path))"],
        env={**os.environ, RELEASE_VARIABLE: ""},
        capture_output=True,
    )
    try:
        return packages.distributions(json.loads(asked.stdout.splitlines()[-1]))
    except (IndexError, ValueError):
        raise InputError(f"{python} is no working Python. Give another with --python.") from None


def _fetch(wanted: Sequence[Companion]) -> None:
    with tempfile.TemporaryDirectory(prefix=".fetching-", dir=companions.shelf()) as name:
        folder, pins = Path(name), Path(name, "pins.txt")
        pins.write_text("".join(f"{c.requirement} --hash=sha256:{c.sha256}\n" for c in wanted))
        download(folder, wanted[0].python, "--require-hashes", "-r", str(pins))
        for companion in wanted:
            _unpack(wheel_of(companion, folder), companion, folder / "draft")


def download(folder: Path, python: str, *arguments: str) -> None:
    """Run ``pip download``, which follows the user's settings for indexes and proxies."""
    command = [*_pip(), "download", "--quiet", "--disable-pip-version-check", "--retries=1"]
    command += [
        "--no-deps",
        "--only-binary=:all:",
        f"--python-version={python}",
        f"--dest={folder}",
    ]
    command += [f"--platform={each}" for each in _PLATFORMS]
    # Constraints that are meant for installs would clash with the pins.
    variables = {**os.environ, "PIP_CONSTRAINT": os.devnull, "PIP_REQUIRE_VIRTUALENV": "0"}
    done = subprocess.run([*command, *arguments], env=variables, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, end="", file=sys.stderr)
        raise UnsupportedError(
            "pip could not fetch the packages; its reason is above. Check your connection, and "
            "pip's settings for the index."
        )


def _pip() -> list[str]:
    """An environment that uv made has no pip, but its Python carries one for ``ensurepip``."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    for wheel in Path(os.__file__).parent.glob("ensurepip/_bundled/pip-*.whl"):
        return [sys.executable, str(wheel / "pip")]
    raise UnsupportedError("Fetching packages takes pip. Install it beside tfcompat.")


def wheel_of(companion: Companion, folder: Path) -> Path:
    """Its file among those that pip has left in a folder."""
    start = f"{companion.distribution.replace('-', '_')}-{companion.version}-"
    return next(each for each in folder.glob("*.whl") if each.name.lower().startswith(start))


def _unpack(wheel: Path, companion: Companion, draft: Path) -> None:
    kept = (*companion.modules.values(), wheel.name.partition("-")[0] + "-")
    with zipfile.ZipFile(wheel) as archive:
        names = [n for n in archive.namelist() if n.startswith(kept) and not n.endswith(_LEFT_OUT)]
        archive.extractall(draft, names)
    try:
        draft.rename(companion.folder)
    except OSError:
        if not companion.folder.exists():  # Otherwise another process was quicker.
            raise
        draft.rename(draft.with_name(f"spare-{companion.distribution}"))
