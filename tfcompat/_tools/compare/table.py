"""The verdicts in words, for the terminal and for the page."""

from __future__ import annotations

from typing import Sequence

from tfcompat._tools.compare import conclusion
from tfcompat._tools.compare.assumptions import ASSUMPTIONS
from tfcompat._tools.compare.verdicts import CRASHED, DIFFERS, Verdict

HEADER = ("Run", "TensorFlow", "Keras", "Verdict", "Largest difference", "Time", "Speed")


def cells(verdict: Verdict) -> tuple[str, ...]:
    """One row, below ``HEADER``."""
    run = verdict.run
    versions = run.record["versions"] if run.record else {}
    return (
        run.label,
        versions.get("tensorflow", ""),
        versions.get("keras", ""),
        verdict.word,
        "" if verdict.largest is None else f"{verdict.largest:.1e}" if verdict.largest else "0",
        f"{run.seconds:.1f} s" if run.trainings else "",
        "" if verdict.speed is None else f"{verdict.speed:.2f}x",
    )


def findings(verdicts: Sequence[Verdict]) -> list[tuple[str, list[str]]]:
    """A heading and its lines for each run that is not fine, and last for the conclusion."""
    found = []
    for verdict in verdicts:
        labels = {DIFFERS: ("Starts at: ", "Likely cause: "), CRASHED: ("At ", "")}
        pairs = zip(labels.get(verdict.word, ("", "")), (verdict.where, verdict.cause))
        if not verdict.ok:
            lines = [label + text for label, text in pairs if text]
            found.append((f"{verdict.run.label}: {verdict.word}", lines))
        if verdict.run.saved and verdict.run.assumed:
            changes = [ASSUMPTIONS[key].made for key in verdict.run.assumed]
            found.append(("When the baseline was recorded", changes))
    return [*found, ("Conclusion", conclusion.draw(verdicts).lines())]
