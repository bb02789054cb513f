"""Measure on each line, then rewrite the figures in the docs: ``tox -e benchmark [-- LINE ...]``.

With lines, only those are measured again; the others keep their samples under ``build``.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys

from benchmarks import measure, plot, report
from tfcompat._releases import names
from tfcompat._tools.environments import cache
from tfcompat._tools.environments.requirements import Line
from tools.generate import ROOT, between_markers

LINES = ("1.15", "2.4", "2.8", "2.15", "latest")
SAMPLES = ROOT / "build" / "benchmark"


def run(python: str, name: str) -> object:
    """One benchmark's samples."""
    command = [python, "-m", "benchmarks.measure", name]
    variables = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def main(wanted: list[str]) -> None:
    SAMPLES.mkdir(parents=True, exist_ok=True)
    for release in names.several(wanted or LINES):
        with cache.environment(release, [Line("scikit-learn", False)]) as python:
            samples = {}
            for name in measure.NAMES:
                print(release.name, name, flush=True)
                samples[name] = run(python, name)
        (SAMPLES / f"{release.name}.json").write_text(json.dumps(samples))
    publish()


def publish() -> None:
    """Print the tables. Once there are samples of all lines, put them in the docs."""
    results = {path.stem: json.loads(path.read_text()) for path in SAMPLES.glob("*.json")}
    lines = [release.name for release in names.several(LINES)]
    print("\n".join(report.tables(results)))
    if set(lines) <= set(results):
        results, page = {line: results[line] for line in lines}, ROOT / "docs" / "performance.md"
        page.write_text(between_markers(page, "the benchmark", report.tables(results)))
        plot.draw(results, page.with_suffix(".svg"))


if __name__ == "__main__":
    main(sys.argv[1:])
