"""Turn the races' samples on several lines into one Markdown table."""

from __future__ import annotations

from statistics import median
from typing import Mapping

from benchmarks.timing import Samples

_RIVALS = ("plain", "tuned")


def _times_as_fast(samples: Samples, rival: str) -> str:
    """Where tuning does not apply, plain Keras is the best that there is."""
    rounds = zip(samples.get(rival, samples["plain"])["seconds"], samples["tfcompat"]["seconds"])
    return f"{median(theirs / ours for theirs, ours in rounds):.1f}"


def table(results: Mapping[str, Mapping[str, Samples]]) -> list[str]:
    """The lines of text, from each line's samples by the title of their row."""
    columns = [(line, rival) for line in results for rival in _RIVALS]
    rows = [["Times as fast as Keras", *map(", ".join, columns)], ["---", *["---:"] * len(columns)]]
    for title in next(iter(results.values())):
        rows.append([title, *(_times_as_fast(results[line][title], who) for line, who in columns)])
    return ["", *(f"| {' | '.join(row)} |" for row in rows), ""]
