"""The verdicts in words, for the terminal and for the page."""

from __future__ import annotations

from typing import Sequence

from tfcompat._tools.compare.verdicts import CRASHED, DIFFERS, Verdict, notes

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
    """A heading and its lines for each run that is not fine, then for the notes."""
    found = []
    for verdict in verdicts:
        labels = {DIFFERS: ("Starts at: ", "Likely cause: "), CRASHED: ("At ", "")}
        pairs = zip(labels.get(verdict.word, ("", "")), (verdict.where, verdict.cause))
        if not verdict.ok:
            lines = [label + text for label, text in pairs if text]
            found.append((f"{verdict.run.label}: {verdict.word}", lines))
    noted: dict[str, list[str]] = {}
    for verdict in verdicts:
        for note in dict.fromkeys(notes(verdict.run)):
            noted.setdefault(note, []).append(verdict.run.label)
    if noted:
        found.append(("Notes", [f"{note} ({', '.join(runs)})" for note, runs in noted.items()]))
    return found
