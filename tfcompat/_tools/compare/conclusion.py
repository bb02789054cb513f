"""The report's last word: whether the runs agree, and all that this rests on."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Sequence

from tfcompat._tools.compare.assumptions import ASSUMPTIONS
from tfcompat._tools.compare.verdicts import PARTIAL, Verdict


class Conclusion(NamedTuple):
    """Each entry of its dicts lists the runs that it holds for."""

    sentence: str
    #: By the key in ``ASSUMPTIONS``. A baseline's are left out: the script may have them by now.
    assumed: dict[str, list[str]]
    doubts: dict[str, list[str]]

    def lines(self) -> list[str]:
        """For the terminal and the page."""
        changes = [" ".join(ASSUMPTIONS[key]) for key in self.assumed]
        return [
            self.sentence,
            *(f"Assumed: {change}" for change in changes),
            *(f"{doubt} ({', '.join(runs)})" for doubt, runs in self.doubts.items()),
        ]

    def as_json(self) -> dict[str, Any]:
        """Its keys in the output of ``--json``."""
        return {
            "conclusion": self.sentence,
            "assumed": [
                {"change": key, **ASSUMPTIONS[key]._asdict(), "runs": runs}
                for key, runs in self.assumed.items()
            ],
            "doubts": [{"doubt": doubt, "runs": runs} for doubt, runs in self.doubts.items()],
        }


def draw(verdicts: Sequence[Verdict]) -> Conclusion:
    """Draw the conclusion.

    Only runs that needed no change and leave no doubt get a plain "All runs agree".
    """
    assumed = _runs_by_entry((v, v.run.assumed) for v in verdicts if not v.run.saved)
    doubts = _runs_by_entry((verdict, verdict.doubts) for verdict in verdicts)
    failed = {verdict.word for verdict in verdicts if not verdict.ok}
    if failed == {PARTIAL}:
        sentence = "Only a part of the training was recorded, so the runs are not known to agree."
    elif failed:
        sentence = "The runs do not all agree." if verdicts[1:] else "The run is not sound."
    elif not verdicts[1:]:
        sentence = "One run was recorded, and nothing was compared."
    elif doubts:
        sentence = "What was compared agrees, but mind the doubts below."
    else:
        sentence = "The runs agree only with changes." if assumed else "All runs agree."
    if assumed:
        sentence += " To get these results, make each change that compare assumed."
    return Conclusion(sentence, assumed, doubts)


def _runs_by_entry(entries: Iterable[tuple[Verdict, Sequence[str]]]) -> dict[str, list[str]]:
    runs: dict[str, list[str]] = {}
    for verdict, own in entries:
        for entry in dict.fromkeys(own):
            runs.setdefault(entry, []).append(verdict.run.label)
    return runs
