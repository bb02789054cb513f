"""Put what the whole suite showed in the support table: ``python -m tools.outcomes FILE ...``.

Each file is pytest's JUnit report for one line, named after it, as in ``2.8.xml``.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Iterable
from xml.etree import ElementTree

from tfcompat._releases import RELEASES
from tools import generate


def counts(report: Path) -> dict[str, int]:
    """How many tests passed, were skipped and failed."""
    suite = next(ElementTree.parse(report).iter("testsuite")).attrib
    skipped, failed = int(suite["skipped"]), int(suite["failures"]) + int(suite["errors"])
    return {"passed": int(suite["tests"]) - skipped - failed, "skipped": skipped, "failed": failed}


def record(reports: Iterable[Path]) -> None:
    """Replace those lines' outcomes, and keep the others."""
    known = json.loads(generate.OUTCOMES.read_text())
    known.update({report.stem: counts(report) for report in reports})
    rows = [f'  "{r.name}": {json.dumps(known[r.name])}' for r in RELEASES if r.name in known]
    generate.OUTCOMES.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    generate.main()


if __name__ == "__main__":
    record(map(Path, sys.argv[1:]))
