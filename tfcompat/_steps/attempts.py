"""Trace a step as often as it takes to get, on the replicas, the result of one device.

A step that is written for one device is first split by rows. Another attempt follows if it must run
whole, or if it has turned out to divide a mean by a replica count that it has read elsewhere.

TensorFlow discards a trace that has made variables, and makes another. Where that is expected, the
first is only a draft, in which one replica runs the step.
"""

from __future__ import annotations

import contextlib
import logging
import os
import traceback
from typing import Any, Callable, Mapping, Sequence, TypeVar

from tfcompat._common.notices import warn_once
from tfcompat._errors import TfCompatError, UnsupportedError
from tfcompat._input import cluster_sync
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Strategy, Variable
from tfcompat._portable.draws import TracedStep
from tfcompat._steps.replicas import rows
from tfcompat._steps.replicas.losses.counts import Counts
from tfcompat._steps.replicas.python_draws import PythonDraws
from tfcompat._steps.replicas.results import Results
from tfcompat._steps.replicas.rows.layouts import Layout
from tfcompat._steps.replicas.rows.step import SplitStep
from tfcompat._steps.replicas.trace import Manner, Step, on_replicas
from tfcompat._steps.user_lines import UserLines

logger = logging.getLogger("tfcompat")
#: The code that runs only while a step is split. Its patches pass on other errors of the step's.
_SPLITTING = os.path.dirname(rows.__file__)
_BUGS = (ArithmeticError, AssertionError, AttributeError, LookupError, NameError)
Traced = TypeVar("Traced")
#: After so many, the attempts would only go round in a circle.
_MOST_ATTEMPTS = 5


def or_else(trace: Callable[[], Traced], otherwise: Callable[[Exception], Traced]) -> Traced:
    """Trace a step in one way and, if it refuses that, give what ``otherwise`` makes of the error.

    This is the only place where a trace is tried again. A step can refuse with any error, but one
    that our code for splitting has run into is a bug, and must not pass for a refusal in silence.
    """
    try:
        return trace()
    except TfCompatError:
        raise
    except Exception as error:
        # AutoGraph and Keras raise a copy of an error, with the original as its context.
        for each in filter(None, (error, error.__context__)):
            for file, line, *_ in traceback.extract_tb(each.__traceback__)[-1:]:
                if isinstance(each, _BUGS) and file.startswith(_SPLITTING):
                    logger.error("%s:%d has a bug. Please report it.", file, line, exc_info=each)
        return otherwise(error)


class Attempts:
    """The attempts at one program. TensorFlow may trace each twice, and the last time counts."""

    def __init__(
        self,
        strategy: Strategy,
        manner: Manner,
        draws: PythonDraws | None,
        kept: Mapping[int, Layout] | None = None,
        drafts: bool = False,
    ) -> None:
        """``kept`` is as for ``SplitStep``. If it ``drafts``, the first trace never counts."""
        self._strategy, self._kept, self.lines = strategy, kept, UserLines()
        self._draws = draws
        #: That of the current attempt.
        self.manner = manner
        self.split: SplitStep | None = None
        #: What the last trace has scaled by the replica count, if there are several replicas.
        self.counts: Counts | None = None
        self._left_out: frozenset[int] = frozenset()
        self._drafts, self._has_drafted = drafts, False

    def until_right(self, trace: Callable[[], Traced]) -> Traced:
        """Call ``trace``, which calls ``run``, and return what it gives in the last attempt."""
        warning = None
        for _ in range(_MOST_ATTEMPTS):
            traced = or_else(lambda: self.once(trace), self._give_up_splitting)
            if self._has_drafted:  # It has made no variable after all.
                continue
            manner, self.manner = self.manner, self._following()
            if self.split is not None:
                warning = self.split.warning(self._strategy.num_replicas_in_sync)
            if manner == self.manner:
                if warning:
                    warn_once(warning)
                return traced
        raise UnsupportedError(
            "The step divides by the number of replicas in another place each time that it is "
            "traced. Read strategy.num_replicas_in_sync inside the step."
        )

    def _give_up_splitting(self, error: Exception) -> Any:
        # If the step itself is at fault, it fails again when it runs whole.
        if self.split is None:
            raise error
        self.split.note_error(error)

    def once(self, trace: Callable[[], Traced]) -> Traced:
        """Make the current attempt."""
        self.split = None
        with self._draws.attempt() if self._draws else contextlib.nullcontext():
            return trace()

    def run(
        self,
        step: Step,
        batch: Sequence[Any],
        spread: Sequence[Any],
        traced_step: TracedStep | None,
        variables: Sequence[Variable] = (),
    ) -> Results:
        """Trace the step into the current graph. It is known to reach the ``variables``."""
        manner, replicas = self.manner, self._strategy.num_replicas_in_sync
        self._has_drafted, self._drafts = self._drafts, False
        if self._has_drafted:
            whole = manner._replace(whole=True)
            return on_replicas(
                self._strategy, step, batch, spread, whole, None, traced_step, self._draws
            )
        if manner.as_one_device and not manner.whole and replicas > 1:
            self.split = SplitStep(variables, self._kept)
        results = on_replicas(
            self._strategy, step, batch, spread, manner, self.split, traced_step, self._draws
        )
        if results.notes is not None:
            self.counts = Counts(results.notes, replicas, self.lines, manner.by_rule)
            if manner.as_one_device or manner.whole:
                self._left_out = self.counts.to_leave_out()
        return results

    def _following(self) -> Manner:
        split, strategy = self.split, self._strategy
        if split is not None and runtime.spans_workers(strategy):
            split.compare(
                outcome for outcome, _ in cluster_sync.exchange(strategy, split.outcome, 0)
            )
        if split is not None and split.must_run_whole:
            return self.manner._replace(whole=True, left_out=frozenset())
        return self.manner._replace(left_out=self._left_out)
