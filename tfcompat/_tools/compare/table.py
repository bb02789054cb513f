"""The verdicts in words, for the terminal and for the page."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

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


def findings(verdicts: Sequence[Verdict], advice: str | None = None) -> list[tuple[str, list[str]]]:
    """A heading and its lines for each run that needs words, and last for the conclusion."""
    found = []
    for verdict in verdicts:
        if not verdict.ok or verdict.evidence:
            found.append((_heading(verdict), _lines(verdict)))
        if verdict.run.saved and verdict.run.assumed:
            changes = [ASSUMPTIONS[key].made for key in verdict.run.assumed]
            found.append(("When the baseline was recorded", changes))
    return [*found, ("Conclusion", conclusion.draw(verdicts, advice).lines())]


def _heading(verdict: Verdict) -> str:
    heading, change = f"{verdict.run.label}: {verdict.word}", verdict.change
    if change and change["kind"] in ("output", "gradient") and change["name"] != "the loss":
        heading += f", from this layer on: {change['name']}"
    return heading


def _lines(verdict: Verdict) -> list[str]:
    labels = {DIFFERS: ("Starts at: ", "Likely cause: "), CRASHED: ("At ", "")}
    start, cause = labels.get(verdict.word, ("", ""))
    parts = [
        (start, verdict.where),
        ("", verdict.change and _change(verdict.change)),
        ("", verdict.evidence),
        (cause, verdict.cause),
        *((f"Known change: {c.name}, in {c.release}. ", c.summary) for c in verdict.suspects),
        ("Way out: ", verdict.way_out),
    ]
    return [label + text for label, text in parts if text]


def _change(change: Mapping[str, Any]) -> str:
    kind, name = change["kind"], change["name"]
    what = (
        name if name == "the loss" else f"the {'value' if kind == 'statistic' else kind} of {name}"
    )
    when = (
        f"In step {change['step']}, from the same weights" if "step" in change else "In that call"
    )
    return f"{when}, {what} is off by {change['size']:.1e}."
