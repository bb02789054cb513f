"""Put what the tests have shown in the support table: ``python -m tools.outcomes FILE ...``.

Each file is pytest's JUnit report for one line, named after it, as in ``2.8.xml``.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Iterable
from xml.etree import ElementTree

import tfcompat
from tfcompat._releases import RELEASES
from tools import generate


def counts(report: Path) -> dict[str, object]:
    """Count the tests that passed, failed or were skipped, and those left out for being long."""
    root = ElementTree.parse(report)
    skips = [each.get("message", "") for each in root.iter("skipped")]
    failed = sum(1 for kind in ("failure", "error") for _ in root.iter(kind))
    left_out = sum("TFCOMPAT_TEST_ALL" in reason for reason in skips)
    return {
        "tfcompat": tfcompat.__version__,
        "passed": len(list(root.iter("testcase"))) - len(skips) - failed,
        "failed": failed,
        "skipped": len(skips) - left_out,
        "left_out": left_out,
    }


def record(reports: Iterable[Path]) -> None:
    """Replace those lines' outcomes, and keep the others."""
    known = json.loads(generate.OUTCOMES.read_text())
    known.update({report.stem: counts(report) for report in reports})
    rows = [f'  "{r.name}": {json.dumps(known[r.name])}' for r in RELEASES if r.name in known]
    generate.OUTCOMES.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    generate.main()


if __name__ == "__main__":
    record(map(Path, sys.argv[1:]))
