"""Tell where a step divides a mean by the replica count, which on one device would be 1.

The graph has only the number, which may as well be a loss weight. What it is follows from the
Python values that the step has read, and from the line that uses it.
"""

from __future__ import annotations

import enum
import linecache
import math
import re
from typing import Any, Sequence

from tfcompat._devices.replica_count import ReplicaCount
from tfcompat._errors import InputError
from tfcompat._steps.guards.reads import numbers_read
from tfcompat._steps.replicas.losses.notes import LossNotes
from tfcompat._steps.replicas.losses.terms import DIVIDING, Scaling, Term
from tfcompat._steps.user_lines import UserLines

#: A plain number is what its name says. Any other name leaves it open.
_DEVICES = re.compile("replica|gpu|tpu|device|worker|core|world", re.IGNORECASE)
_SETTINGS = re.compile(
    "accum|step|batch|weight|temp|head|layer|class|output|loss|coef|alpha|beta|gamma|lambda",
    re.IGNORECASE,
)
#: What stands on either side of a product or a quotient, with the calls that convert it.
_FACTOR = r"""[*/]\s*[\w.(\["']+|[\w.]+[\])"']*\s*(?=\*)"""
_NUMBER = r"(?<![\w.])(\d+\.?\d*|\.\d+)(?![\w.])"


class _Meaning(enum.Enum):
    COUNT = "the number of replicas"
    WEIGHT = "a number that is the same on one device"
    UNKNOWN = "either"


class Counts:
    """The scalings of one replica's trace. Make it while the step's reads are being recorded."""

    def __init__(self, notes: LossNotes, replicas: int, lines: UserLines, by_rule: bool) -> None:
        """A step that is ``by_rule`` has been told to divide its mean by the count."""
        self.notes, self.replicas, self.lines, self._by_rule = notes, replicas, lines, by_rule
        self._read = numbers_read()

    @property
    def is_read(self) -> bool:
        """Whether the step has read the count from a variable of its own."""
        return self._is_count(self._read)

    def of(self, term: Term, meaning: _Meaning = _Meaning.COUNT) -> Scaling | None:
        """The outermost scaling that divides a mean by the count."""
        scalings = term.reductions if term.degree == 0 and not term.knows_replicas else []
        return next((each for each in scalings if self._meaning(each) is meaning), None)

    def to_leave_out(self) -> frozenset[int]:
        """The numbers of the scalings that one device would not make."""
        terms = self.notes.losses() if self.notes.graph.scalings else []
        if not self._by_rule:  # There the trace on the replicas has shown which terms matter.
            self.require_known(terms)
        return frozenset(each.number for each in map(self.of, terms) if each)

    def require_known(self, terms: Sequence[Term]) -> None:
        """Refuse a loss if a number that may be the count scales all of its means over rows."""
        means = [each for each in terms if each.degree == 0]
        if not any(self.of(each, _Meaning.UNKNOWN) for each in means):
            return
        means = [each for each in means if self.notes.graph.stems_from_batch(each.origins)] or means
        unknown = [self.of(each, _Meaning.UNKNOWN) for each in means if not self.of(each)]
        if unknown and unknown[0] and all(unknown):
            op, count = unknown[0].op, self.replicas
            raise InputError(
                f"The step scales its loss by 1/{count} ({self.lines.of(op) or op.name}), and it "
                f"runs on {count} replicas. tfcompat cannot tell whether that is the number of "
                "replicas or a loss weight. If it is the number of replicas, write `/ tf.distribute"
                f".get_strategy().num_replicas_in_sync` there, and else `* {1 / count:.7g}`."
            )

    def _meaning(self, scaling: Scaling) -> _Meaning:
        path, _, number = (self.lines.of(scaling.op) or ":0").rpartition(":")
        line, divides = linecache.getline(path, int(number)), scaling.op.type in DIVIDING
        words = set(re.findall(r"\w+", " ".join(re.findall(_FACTOR, line))))
        named = [it for it in self._read if (it[0] in words or not line) and self._is_equal(it[1])]
        if self._is_count(named) or any(map(_DEVICES.search, re.findall(r"len\([^)]*", line))):
            return _Meaning.COUNT
        if named and all(_SETTINGS.search(name) for name, _ in named):
            return _Meaning.WEIGHT
        if named:
            return _Meaning.COUNT if self._by_rule and divides else _Meaning.UNKNOWN
        literals = map(float, re.findall(rf"/\s*{_NUMBER}" if divides else _NUMBER, line))
        wanted = self.replicas if divides else 1 / self.replicas
        if self.is_read and not any(math.isclose(it, wanted, rel_tol=1e-3) for it in literals):
            return _Meaning.COUNT
        return _Meaning.UNKNOWN if self._by_rule and divides else _Meaning.WEIGHT

    def _is_count(self, numbers: Sequence[tuple[str, Any]]) -> bool:
        return any(
            isinstance(value, ReplicaCount) or (self._is_equal(value) and _DEVICES.search(name))
            for name, value in numbers
        )

    def _is_equal(self, value: Any) -> bool:
        return value == self.replicas or math.isclose(value, 1 / self.replicas, rel_tol=1e-3)
