"""Run tox with the interpreters that it needs: ``python -m tools.matrix TARGET [NAME ...]``."""

from __future__ import annotations

import os
import subprocess
import sys

from tfcompat._releases import NEWEST, RELEASES, Release
from tfcompat._tools.environments.pythons import find_or_fetch
from tools import outcomes
from tools.generate import CHECKS, ROOT

HOME = ROOT / ".tools" / "pythons"
#: Where each line's tests leave their JUnit report.
REPORTS = ROOT / ".tox" / "reports"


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
    ends = [r for r in releases if r.name in (RELEASES[0].name, NEWEST.name)]
    if ends and releases[1:]:
        tox(ends, "run", "--notest", "-e", ",".join(r.environment for r in ends))
    how = ["run-parallel", "--parallel-no-spinner"] if environments[1:] else ["run"]
    return tox([*releases, NEWEST], *how, "-e", ",".join(environments))


def support(names: list[str]) -> int:
    """Run every test on the named lines or on all, and put the outcome in the support table."""
    releases = select(names) or list(RELEASES)
    reports = [REPORTS / f"{release.name}.xml" for release in releases]
    for report in reports:
        report.unlink(missing_ok=True)
    os.environ["TFCOMPAT_TEST_ALL"] = "1"
    status = test([release.name for release in releases])
    outcomes.record(report for report in reports if report.exists())
    return status


def demo(names: list[str]) -> int:
    """Run the classifier on the named lines, or on the oldest and the newest."""
    lines = [release.name for release in RELEASES if not release.legacy_keras]
    releases = select(lines if names == ["all"] else names or [lines[0], lines[-1]])
    environments = ",".join(release.environment for release in releases)
    return tox(releases, "run", "-e", environments, "--", "examples/classifier.py")


def nightly(_: list[str]) -> int:
    """Run the suite on TensorFlow's latest nightly build."""
    return tox([NEWEST], "run", "--recreate", "-e", "nightly")


if __name__ == "__main__":
    targets = {"test": test, "support": support, "demo": demo, "nightly": nightly}
    sys.exit(targets[sys.argv[1]](sys.argv[2:]))
