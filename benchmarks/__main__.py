"""Run the races on each line, and rewrite the table in the docs: ``make benchmark``."""

from __future__ import annotations

import json
import os
import subprocess
from typing import Any, Mapping

from benchmarks import report
from tfcompat._releases import names
from tfcompat._tools.environments import cache
from tools.generate import ROOT, between_markers

LINES = ("2.15", "latest")


def measured(python: str) -> Any:
    """The samples of all races under this interpreter."""
    command = [python, "-m", "benchmarks.measure", "races.table"]
    variables = {**os.environ, "PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output(command, cwd=ROOT, env=variables, text=True)
    return json.loads(printed.splitlines()[-1])


def publish(results: Mapping[str, Any]) -> None:
    """Print the table, and put it in the docs."""
    page, table = ROOT / "docs" / "performance.md", report.table(results)
    print("\n".join(table))
    page.write_text(between_markers(page, "the benchmark", table))


def main() -> None:
    results = {}
    for release in names.several(LINES):
        with cache.environment(release, []) as python:
            results[release.name] = measured(python)
    publish(results)


if __name__ == "__main__":
    main()
