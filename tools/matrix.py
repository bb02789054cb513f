"""Run tox with the interpreters that it needs: ``python -m tools.matrix test|demo [NAME ...]``."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from tfcompat._environments.pythons import find_or_fetch
from tfcompat._releases import RELEASES, Release

CHECKS = ["lint", "types", "commands"]
HOME = Path(__file__).resolve().parent.parent / ".tools" / "pythons"


def select(names: list[str]) -> list[Release]:
    """The releases with these names."""
    by_name = {release.name: release for release in RELEASES}
    unknown = [name for name in names if name not in by_name]
    if unknown:
        sys.exit(f"Unknown release {unknown[0]}. Choose from: {' '.join(by_name)}")
    return [by_name[name] for name in names]


def tox(releases: list[Release], *arguments: str) -> int:
    """Run tox, with the releases' interpreters first on the path."""
    # One folder of links, because each interpreter's own folder could shadow another version.
    links = HOME / "bin"
    links.mkdir(parents=True, exist_ok=True)
    for version in sorted({release.python for release in releases}):
        (links / f"python{version}").unlink(missing_ok=True)
        (links / f"python{version}").symlink_to(find_or_fetch(version, HOME))
    path = os.pathsep.join([str(links), os.environ.get("PATH", "")])
    command = [sys.executable, "-m", "tox", *arguments]
    return subprocess.call(command, env={**os.environ, "PATH": path})


def test(names: list[str]) -> int:
    """Run the suite on the named lines, on ``all``, or on the default ones with the checks."""
    if names == ["all"]:
        os.environ["TFCOMPAT_TEST_ALL"] = "1"
    if names in ([], ["all"]):
        names = [*CHECKS, *(r.name for r in RELEASES if r.default or names)]
    releases = select([name for name in names if name not in CHECKS])
    environments = [name for name in names if name in CHECKS] + [r.environment for r in releases]
    # One test takes a worker from the oldest or the newest line, so those are installed first.
    ends = [r for r in releases if r.name in (RELEASES[0].line, RELEASES[-1].line)]
    if ends and releases[1:]:
        tox(ends, "run", "--notest", "-e", ",".join(r.environment for r in ends))
    how = ["run-parallel", "--parallel-no-spinner"] if environments[1:] else ["run"]
    return tox(releases, *how, "-e", ",".join(environments))


def demo(names: list[str]) -> int:
    """Run the classifier on the named lines, or on the oldest and the newest."""
    lines = [release.name for release in RELEASES if not release.legacy_keras]
    releases = select(lines if names == ["all"] else names or [lines[0], lines[-1]])
    environments = ",".join(release.environment for release in releases)
    return tox(releases, "run", "-e", environments, "--", "examples/classifier.py")


if __name__ == "__main__":
    sys.exit({"test": test, "demo": demo}[sys.argv[1]](sys.argv[2:]))
