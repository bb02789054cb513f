"""The record of one model's training, or of the updates of one set of variables."""

from __future__ import annotations

import contextlib
import itertools
import math
import time
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from tfcompat._common.state import Part, state
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Metric, Optimizer, Variable
from tfcompat._platform.tf import as_python_number, is_variable
from tfcompat._tools.compare.differences import EARLY_STEPS, LOOP
from tfcompat._tools.compare.recorder import digests, private, settings
from tfcompat._tools.compare.recorder.weights import Weights
from tfcompat._training.logs import other_spelling

#: All of the first twice this many steps are kept, and as many again each time that they double.
KEPT_STEPS = 1000
#: The most values that are kept of one step.
KEPT_VALUES = 8
#: Bounds the error of a float32 running total, relative to it.
_ROUNDING = 2.0**-21

Totals = Mapping[str, Sequence[float]]


class _Order(Part):
    def __init__(self) -> None:
        self.numbers = itertools.count()


def moment() -> int:
    """A number that orders the events of trainings that take turns, and of what is served."""
    return next(state.of(_Order).numbers)


def is_kept(earlier: int, at_first: int) -> bool:
    """Whether an event after so many others is kept, of the first ``2 * at_first`` all."""
    return earlier % (1 << max(0, (earlier // at_first).bit_length() - 1)) == 0


class Training:
    """Fills ``record``, whose fields ``docs/compare.md`` describes."""

    def __init__(self, name: str, through: str, owners: Sequence[Any]) -> None:
        """``owners`` are the models, layers and variables that are trained."""
        self.owners = owners
        self.record: dict[str, Any] = {
            "name": name,
            "through": through,
            "at": moment(),
            "settings": {},
            "initial": None,
            "early": [],
            "count": 0,
            "steps": [],
            "final": None,
            "history": {},
            "seconds": 0.0,
            "not_finite": None,
        }
        #: Known from the first step on.
        self.weights: Weights | None = None
        #: Then a second run cannot move its weights in time for the first step.
        self.begins_after_gradient = False
        #: Each is called with the training: before its first step, and after each step.
        self.on_begin: Callable[[Training], None] = lambda _: None
        self.on_step: Callable[[Training], None] = lambda _: None
        self._optimizer: Any = None

    @contextlib.contextmanager
    def clocked(self, sign: int = 1) -> Iterator[None]:
        """Count this time as training or, with -1, take our own work out again."""
        started = time.perf_counter()
        try:
            yield
        finally:
            self.record["seconds"] += sign * (time.perf_counter() - started)

    def begin(self, session: Any = None, late: bool = False) -> None:
        """Find the weights, which must exist. Note them and the settings before the first step.

        If it is too ``late``, that step has changed the weights already.
        """
        if self.weights and (session is None or session is self.weights.session):
            return
        self.weights = Weights(self.owners, session, by_age=self.record["through"] == LOOP)
        self.record["replicas"] = max((len(each.copies) for each in self.weights.all), default=1)
        if not self.record["count"]:
            # An eager loop shows itself at its first update, when batch norm has moved already.
            whole = self.record["through"] != LOOP
            self.record["initial"] = None if late else self.weights.digests(whole)
            for owner in self.owners:
                if not is_variable(owner):
                    self.record["settings"].update(settings.of_model(owner))
            self.on_begin(self)

    def note(self, values: Mapping[str, Any]) -> None:
        """Add settings of the first call."""
        if not self.record["count"]:
            self.record["settings"].update((name, str(v)) for name, v in values.items())

    def note_optimizer(self, optimizer: Optimizer) -> None:
        """Add the settings of an optimizer that a later ``compile`` has brought."""
        if self._optimizer not in (None, optimizer):
            when = f" (from step {self.record['count'] + 1})"
            for name, value in settings.of_optimizer(optimizer).items():
                self.record["settings"][name + when] = value
        self._optimizer = optimizer

    @property
    def keeps_next(self) -> bool:
        """Whether the coming step is one of those that are kept."""
        return is_kept(self.record["count"], KEPT_STEPS)

    def step(
        self,
        logs: Mapping[str, Any],
        data: Callable[[], Any],
        totals: tuple[Totals, Totals] = ({}, {}),
    ) -> None:
        """Add a step. With the ``totals`` before and after it, means become its own values."""
        keep = self.keeps_next
        self.record["count"] += 1
        numbers = {name: as_python_number(value) for name, value in logs.items()}
        numbers = {name: value for name, value in numbers.items() if isinstance(value, float)}
        names = sorted(name for name in numbers if "loss" in name) or sorted(numbers)
        names = ["loss"] if "loss" in names else names[:KEPT_VALUES]
        for name in names:
            self._require_finite(numbers[name], f"{name} at step {self.record['count']}")
        if keep:
            own = {n: _own_value(numbers[n], *(each.get(n) for each in totals)) for n in names}
            self.record["steps"].append(
                {
                    "step": self.record["count"],
                    "at": moment(),
                    "values": own,
                    "data": data(),
                }
            )
        if self.record["count"] in EARLY_STEPS:
            is_of_use = self.record["count"] > 1 or not self.begins_after_gradient
            self.record["early"].append(
                self.weights.digests() if is_of_use and self.weights else None
            )
        self.on_step(self)

    def add_history(self, history: Mapping[str, Sequence[Any]]) -> None:
        """Add a call's epochs, under today's names."""
        for name, values in history.items():
            spelled = max(name, other_spelling(name), key=len)
            known = self.record["history"].setdefault(spelled, [])
            for value in values:
                if np.asarray(value).dtype.kind in "biuf" and np.size(value):
                    self._require_finite(np.mean(value), f"{spelled} in epoch {len(known) + 1}")
                    known.append(digests.number(np.mean(value)))

    def end(self) -> None:
        """Note the weights as they are now."""
        self.record.update(final=self.weights and self.weights.digests(), ended=moment())
        for weight in (self.record["final"] or {}).values():
            if weight["largest"] is None:
                self._require_finite(math.nan, f"the weight {weight['name']}")

    def _require_finite(self, value: Any, what: str) -> None:
        if not math.isfinite(value) and not self.record["not_finite"]:
            self.record["not_finite"] = what


def totals_of(metrics: Sequence[Metric]) -> Totals:
    """The total and the count of each running mean of a loss."""
    found = {}
    for metric in metrics:
        if hasattr(metric, "total") and hasattr(metric, "count") and "loss" in metric.name:
            found[metric.name] = [_summed(metric.total), _summed(metric.count)]
    return found


def _summed(variable: Variable) -> float:
    return float(np.sum(runtime.evaluate(private.copies(variable)), dtype="float64"))


def _own_value(
    logged: float, before: Sequence[float] | None, after: Sequence[float] | None
) -> list[float | None]:
    """A step's own value, and how far rounding may have moved it.

    Keras logs the step's loss up to 2.1, and from then on the epoch's mean so far.
    """
    total, count = np.subtract(after, before or (0, 0)) if after else (0, 0)
    if after is None or not count > 0:
        return [digests.number(logged), 0]
    return [digests.number(total / count), digests.number(_ROUNDING * abs(after[0]) / count)]
