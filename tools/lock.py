"""Write the pin files from the release table: ``python -m tools.lock [NAME ...]``."""

from __future__ import annotations

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

from tfcompat._releases import FOR_TENSORBOARD, RELEASES, Release, companions
from tfcompat._tools.environments import preparing
from tfcompat._tools.environments.pythons import find_or_fetch
from tools.matrix import HOME, select


def lock(release: Release) -> None:
    """Resolve one release's dependencies as of its date."""
    needed = _resolved(release, *release.requirements)
    pins = [
        pin + FOR_TENSORBOARD * (pin not in needed)
        for pin in _resolved(release, *needed, "tensorboard")
    ]
    header = f"# TensorFlow {release.name}, Python {release.python}, Linux x86-64, {release.date}"
    release.pins.write_text("\n".join([header, *pins, ""]))


def _resolved(release: Release, *requirements: str) -> list[str]:
    return subprocess.run(
        [
            *(find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"),
            *("--python", str(find_or_fetch(release.python, HOME))),
            *("--exclude-newer", f"{release.date}T00:00:00Z"),
        ],
        input="\n".join(requirements),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout.splitlines()


def lock_companions() -> None:
    """Write the hashes of the wheels that ``tfcompat prepare`` fetches, and keep the known ones."""
    known = dict(map(str.split, companions.HASHES.read_text().splitlines()))
    for each in companions.every():
        if each.requirement not in known:
            with tempfile.TemporaryDirectory() as folder:
                preparing.download(Path(folder), each.python, each.requirement)
                wheel = preparing.wheel_of(each, Path(folder))
                known[each.requirement] = hashlib.sha256(wheel.read_bytes()).hexdigest()
    pins = sorted(each.requirement for each in companions.every())
    companions.HASHES.write_text("".join(f"{pin} {known[pin]}\n" for pin in pins))


if __name__ == "__main__":
    lock_companions()
    for each in select(sys.argv[1:]) or RELEASES:
        lock(each)
