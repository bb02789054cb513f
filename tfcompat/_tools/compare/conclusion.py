"""The report's last word: whether the runs agree, and all that this rests on."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Sequence

from tfcompat._tools.compare.assumptions import ASSUMPTIONS
from tfcompat._tools.compare.verdicts import EMPTY, FIXED_REPLICAS, PARTIAL, ROUNDING, Verdict


class Conclusion(NamedTuple):
    """Each entry of its dicts lists the runs that it holds for."""

    sentence: str
    #: By the key in ``ASSUMPTIONS``. A baseline's are left out: the script may have them by now.
    assumed: dict[str, list[str]]
    doubts: dict[str, list[str]]
    #: The cheapest way to the newest release that keeps the results, if that was the question.
    advice: str | None = None

    def lines(self) -> list[str]:
        """For the terminal and the page."""
        changes = [" ".join(ASSUMPTIONS[key]) for key in self.assumed]
        return [
            self.sentence,
            *(f"Assumed: {change}" for change in changes),
            *(f"{doubt} ({', '.join(runs)})" for doubt, runs in self.doubts.items()),
            *filter(None, [self.advice]),
        ]

    def as_json(self) -> dict[str, Any]:
        """Its keys in the output of ``--json``."""
        return {
            "conclusion": self.sentence,
            **({"advice": self.advice} if self.advice else {}),
            "assumed": [
                {"change": key, **ASSUMPTIONS[key]._asdict(), "runs": runs}
                for key, runs in self.assumed.items()
            ],
            "doubts": [{"doubt": doubt, "runs": runs} for doubt, runs in self.doubts.items()],
        }


def draw(verdicts: Sequence[Verdict], advice: str | None = None) -> Conclusion:
    """Draw the conclusion.

    Only runs that needed no change and leave no doubt get a plain "All runs agree".
    """
    assumed = _runs_by_entry((v, v.run.assumed) for v in verdicts if not v.run.saved)
    doubts = _runs_by_entry((verdict, verdict.doubts) for verdict in verdicts)
    failed = {verdict.word for verdict in verdicts if not verdict.ok}
    if failed == {PARTIAL}:
        sentence = "Only a part of the training was recorded, so the runs are not known to agree."
    elif failed == {EMPTY} and not any(verdict.ok for verdict in verdicts):
        sentence = "Nothing was recorded, so nothing was compared."
    elif failed == {EMPTY}:
        sentence = "Nothing was recorded of some runs, so those were not compared."
    elif failed == {FIXED_REPLICAS}:
        sentence = "The script does not let compare choose its replicas, so they were not compared."
    elif not any(verdict.ok for verdict in verdicts):
        sentence = (
            "No run is sound, so none was compared." if verdicts[1:] else "The run is not sound."
        )
    elif failed:
        sentence = "The runs do not all agree."
    elif not verdicts[1:]:
        sentence = "One run was recorded, and nothing was compared."
    elif doubts:
        sentence = "What was compared agrees, but mind the doubts below."
    elif assumed:
        sentence = "The runs agree only with changes."
    else:
        is_rounded = any(verdict.word == ROUNDING for verdict in verdicts)
        sentence = "All runs agree, up to rounding." if is_rounded else "All runs agree."
    if assumed:
        sentence += " To get these results, make each change that compare assumed."
    return Conclusion(sentence, assumed, doubts, advice)


def _runs_by_entry(entries: Iterable[tuple[Verdict, Sequence[str]]]) -> dict[str, list[str]]:
    runs: dict[str, list[str]] = {}
    for verdict, own in entries:
        for entry in dict.fromkeys(own):
            runs.setdefault(entry, []).append(verdict.run.label)
    return runs
