"""Count the false alarms and misses of ``compare``: ``python -m benchmarks.verdicts [NAME...]``.

Each architecture is run with oneDNN off as the reference, and twice with it on: as it is, and with
a planted change. Both are judged against the live reference, and against it as a baseline.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from benchmarks import architectures
from tfcompat._tools.compare import runs, verdicts
from tfcompat._tools.compare.rounding import SecondRuns

RTOL = 1e-4


def _row(name: str, folder: str) -> list[str]:
    script, planted_in = runs.Script([architectures.__file__, name]), Path(folder, "planted")

    def run(label: str, onednn: int, plant: int) -> runs.Run:
        variables = {"TF_ENABLE_ONEDNN_OPTS": onednn, "PLANT": plant, "PLANTED_IN": planted_in}
        place = runs.Place(label, sys.executable, {k: str(v) for k, v in variables.items()})
        return runs.record(script, place, runs.How())

    reference, *others = run("reference", 0, 0), run("same", 1, 0), run("planted", 1, 1)
    explain = SecondRuns(folder, RTOL).explain
    _, same, planted = verdicts.judge([reference, *others], RTOL, explain)
    baseline = reference._replace(again=None, saved=True)
    _, *stored = verdicts.judge([baseline, *others], RTOL, explain)
    named = (planted.change or {}).get("name", "").startswith(f"{planted_in.read_text()} ")
    words = [each.word for each in (same, planted, *stored)]
    return [name, f"{same.largest:.0e}", *words[:2], "yes" if named else "no", *words[2:]]


def main() -> None:
    print("Model | Rounding | Unchanged | Planted | Layer named | Baseline: unchanged | planted")
    for name in sys.argv[1:] or architectures.ARCHITECTURES:
        with tempfile.TemporaryDirectory() as folder:
            print(*_row(name, folder), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
