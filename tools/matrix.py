"""Run tox with the interpreters that it needs: ``python -m tools.matrix TARGET [NAME ...]``."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tfcompat import UnsupportedError
from tfcompat._releases import NEWEST, RELEASES, Release
from tfcompat._tools.environments import pythons
from tools import outcomes
from tools.generate import (
    CHECKS,
    LONG_LINES,
    QUICK_CHECKS,
    QUICK_LINES,
    ROOT,
    WIDE_CHECKS,
    WIDE_LINES,
)

HOME = ROOT / ".tools" / "pythons"
#: Where each line's tests leave their JUnit report.
REPORTS = ROOT / ".tox" / "reports"
#: Where each process leaves the lines that it ran, if ``make coverage`` asks for them.
COVERAGE = ROOT / "build" / "coverage"
#: Where ``make differences`` keeps what each line has computed and saved.
DRAWN = ROOT / "build" / "drawn"
#: The order in which environments start. The quick checks answer first, and then the longest
#: start, so that no core is left idle at the end. All others follow, the newest first. One test
#: takes a worker from the oldest or the newest line, which this order has installed by then.
ORDER = [*QUICK_CHECKS, *QUICK_LINES, "commands", "1.15", "distributions"]


def select(names: list[str]) -> list[Release]:
    """The releases with these names."""
    by_name = {release.name: release for release in RELEASES}
    unknown = [name for name in names if name not in by_name]
    if unknown:
        sys.exit(f"Unknown release {unknown[0]}. Choose from: {' '.join(by_name)}")
    return [by_name[name] for name in names]


def interpreter(version: str) -> Path:
    """A Python of this version, if possible one that was compiled with optimisations.

    pyenv builds without them. Tracing is mostly Python, and takes a third longer there.
    """
    found, prefix = pythons.find_or_fetch(version, HOME), HOME / version
    probe = "import sysconfig; print(sysconfig.get_config_var('CONFIG_ARGS'))"
    if "--enable-optimizations" in subprocess.check_output([found, "-c", probe], text=True):
        return found
    if not (prefix / "fetched").exists():
        print(f"Passing over {found}, which was built without optimisations.", file=sys.stderr)
        try:
            pythons.fetch(version, prefix)
        except UnsupportedError:
            print("No other could be fetched, so the tests will use it.", file=sys.stderr)
            return found
        (prefix / "fetched").touch()
    return prefix / "bin" / f"python{version}"


def tox(releases: list[Release], *arguments: str) -> int:
    """Run tox, with the releases' interpreters first on the path."""
    # One folder of links, because each interpreter's own folder could shadow another version.
    links = HOME / "bin"
    links.mkdir(parents=True, exist_ok=True)
    for version in sorted({release.python for release in releases}):
        (links / f"python{version}").unlink(missing_ok=True)
        (links / f"python{version}").symlink_to(interpreter(version))
    path = os.pathsep.join([str(links), os.environ.get("PATH", "")])
    command = [sys.executable, "-m", "tox", *arguments]
    return subprocess.call(command, env={**os.environ, "PATH": path})


def test(names: list[str]) -> int:
    """Run the named lines and checks, or ``all``, or else the quick ones."""
    if names == ["all"]:
        os.environ["TFCOMPAT_TEST_ALL"] = "1"
        names = [*CHECKS, *(release.name for release in RELEASES)]
    if not names:
        os.environ["TFCOMPAT_TEST_SHORT_ON"] = " ".join(QUICK_LINES)
        names = [*QUICK_CHECKS, *QUICK_LINES]
    releases = select([name for name in names if name not in CHECKS])
    environments = {release.name: release.environment for release in reversed(RELEASES)}
    ordered = [name for name in dict.fromkeys([*ORDER, *environments, *CHECKS]) if name in names]
    # With one more than there are cores, three lines share two cores and end together.
    parallel = ["run-parallel", "--parallel-no-spinner", f"--parallel={(os.cpu_count() or 1) + 1}"]
    chosen = ",".join(environments.get(name, name) for name in ordered)
    needed = [*releases, *[NEWEST] * ("docs" in names)]
    return tox(needed, *(parallel if ordered[1:] else ["run"]), "-e", chosen)


def test_wide(_: list[str]) -> int:
    """Run what CI adds to ``make test``: long tests, more lines, and the tools."""
    os.environ["TFCOMPAT_TEST_LONG_ON"] = " ".join(LONG_LINES)
    return test([*WIDE_CHECKS, *LONG_LINES, *WIDE_LINES])


def coverage(names: list[str]) -> int:
    """Run the named lines and checks, or all that CI runs, and report the lines that none ran."""
    shutil.rmtree(COVERAGE, ignore_errors=True)
    os.environ["TFCOMPAT_TEST_COVERAGE"] = str(COVERAGE)
    status = test(names or ["no-tensorflow", "commands", *QUICK_LINES, *WIDE_LINES])
    del os.environ["TFCOMPAT_TEST_COVERAGE"]
    return tox([], "run", "-e", "coverage") or status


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


def draws(names: list[str]) -> int:
    """Hold replicas to one device on a thousand drawn models, and on every trial of every rule."""
    os.environ.setdefault("TFCOMPAT_TEST_DRAWS", "0:1000")
    os.environ["TFCOMPAT_TEST_ALL"] = "1"
    releases = select(names or ["2.15", NEWEST.name])
    environments = ",".join(release.environment for release in releases)
    tests = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "-m", "drawn"]
    return tox(releases, "run-parallel", "--parallel-no-spinner", "-e", environments, "--", *tests)


def differences(names: list[str]) -> int:
    """Compare Keras 2 and 3 on drawn models, in each way that is to make them agree."""
    older, newer = select(["2.8", "2.15"]), select(names or ["2.16", "2.17", "2.19", NEWEST.name])
    first, stop = map(int, os.environ.get("TFCOMPAT_TEST_DRAWS", "0:500").split(":"))
    shutil.rmtree(DRAWN, ignore_errors=True)
    both = ["load:2.15", "portable:2.15"]
    steps = [
        (older, ["plain", "portable"]),
        (newer, ["plain", "load:2.8", "keras2:2.15", *both]),
        (older, [*both, *(f"load:{release.name}" for release in newer)]),
    ]
    status = 0
    # TensorFlow keeps some memory for each model, so a process takes only some.
    spans = [f"{start}:{min(start + 100, stop)}" for start in range(first, stop, 100)]
    for seeds in ["parts", *spans]:
        for releases, jobs in steps:
            command = ["-m", "tests.support.drawn_runs", str(DRAWN), seeds, *jobs]
            environments = ",".join(release.environment for release in releases)
            status |= tox(releases, "run", "-e", environments, "--", *command)
    return status


def demo(names: list[str]) -> int:
    """Run the classifier on the named lines, or on the oldest and the newest.

    Without names, a script of 2020 follows, on its own release and on the newest.
    """
    lines = [release.name for release in RELEASES if not release.legacy_keras]
    releases = select(lines if names == ["all"] else names or [lines[0], lines[-1]])
    environments = ",".join(release.environment for release in releases)
    status = tox(releases, "run", "-e", environments, "--", "examples/classifier.py")
    if status or names:
        return status
    os.environ.setdefault("TFCOMPAT_CACHE", str(ROOT / ".tox" / "companions"))
    releases = select(["2.3", NEWEST.name])
    command = ["-m", "tfcompat", "run", "examples/from_2020.py", "--as", "2.3"]
    return tox(releases, "run", "-e", ",".join(r.environment for r in releases), "--", *command)


def nightly(_: list[str]) -> int:
    """Run the suite on TensorFlow's latest nightly build."""
    return tox([NEWEST], "run", "--recreate", "-e", "nightly")


def unpinned(_: list[str]) -> int:
    """Run ``doctor`` and the suite on a fresh install of the newest line, without its pins."""
    return tox([NEWEST], "run", "--recreate", "-e", "unpinned")


if __name__ == "__main__":
    targets = (test, test_wide, coverage, support, draws, differences, demo, nightly, unpinned)
    sys.exit({each.__name__: each for each in targets}[sys.argv[1].replace("-", "_")](sys.argv[2:]))
