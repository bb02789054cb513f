"""Record what a step reads while it is traced."""

from __future__ import annotations

import collections
import contextlib
import inspect
import logging
import types
from typing import Any

import numpy as np

from tfcompat._common.notices import warn_once
from tfcompat._common.state import PerThread, thread_entry
from tfcompat._steps.guards import hooks, probes
from tfcompat._steps.guards.calls import Call, Calls
from tfcompat._steps.guards.closures import Closures
from tfcompat._steps.guards.conclusions import conclude
from tfcompat._steps.guards.frames import KNOWS_THIS_PYTHON, Frame
from tfcompat._steps.guards.guards import Reads, Scalar
from tfcompat._steps.guards.ledger import ReadLedger, Use
from tfcompat._steps.guards.watched import Watched

logger = logging.getLogger("tfcompat")

#: A function that has run so many instructions in one trace is no longer followed, which is slow.
MOST_INSTRUCTIONS = 100_000
#: Python calls these on the side, and what they return is never an instruction's result.
_ASIDE = ("__bool__", "__len__", "__del__")


class ReadTracker:
    """Inside its ``with``, it watches this thread and those of its replicas."""

    def __init__(self) -> None:
        self.ledger, self.closures = ReadLedger(Watched()), Closures()
        self.instructions: collections.Counter[int] = collections.Counter()
        #: Why not all reads were seen, if that is so.
        self.interruption: str | None = None
        self._given: object = None
        self._hooks = contextlib.ExitStack()

    def __enter__(self) -> ReadTracker:
        def entry() -> Any:
            return hooks.reporting_to(_Thread(self))

        self._hooks.enter_context(thread_entry.set_to(entry))
        self._hooks.enter_context(hooks.shortcuts.applied())
        self._hooks.enter_context(_tracking.set_to(self))
        self._hooks.enter_context(entry())
        return self

    def __exit__(self, *_: object) -> None:
        self._hooks.close()

    def use(self, value: object) -> None:
        """Note an object that the step is given by Keras, such as its model."""
        self.ledger.use(value, how=Use.BY_FRAMEWORK)

    def start_from(self, step: dict[str, Any]) -> None:
        """Note the step's ``func`` and ``args``. Each check is given such a dict anew."""
        self._given, waiting = step, [step]
        while waiting:
            value = waiting.pop()
            if type(value) in (dict, list) or issubclass(type(value), tuple):
                self.ledger.of(value).is_given = True
                waiting += self.ledger.read(value, probes.contents)
        Calls(self.ledger, list).call(step["func"], Call([step["args"]], {}, exact=False))

    def fail(self, error: Exception) -> None:
        """The user's trace must go on, whatever an odd object does when it is looked at."""
        logger.debug("A step could not be followed.", exc_info=error)
        self.interruption = f"looking at one raised {type(error).__name__}: {error}"

    def finish(self) -> Reads:
        """After the ``with``: what was read, with the values that the trace has left."""
        try:
            if self.interruption is None:
                return conclude(self.ledger, self._given, self.closures.enter_into(self.ledger))
        except Exception as error:
            self.fail(error)
        warn_once(
            f"tfcompat could not see which values a step has read, because {self.interruption}. So "
            "that it is not stale, the step is traced again until a trace has been seen in full."
        )
        return Reads(Scalar(probes.ABSENT), [], [])


_tracking: PerThread[ReadTracker | None] = PerThread(None)


def numbers_read() -> list[tuple[str, Any]]:
    """The numbers that the step being recorded has read so far, with their names or ``""``."""
    tracker = _tracking.get()
    found = [*tracker.ledger.named_values(), *tracker.closures.named_values()] if tracker else []
    return [(name, value) for name, value in found if isinstance(value, (int, float, np.number))]


class _Thread(hooks.Observer):
    """Keeps the frames of watched code that one thread is in."""

    def __init__(self, tracker: ReadTracker) -> None:
        self._recorder = tracker
        frames: list[Frame] = []
        self._frames = frames
        self._calls = Calls(tracker.ledger, lambda: [each.frame for each in frames])

    def enter(self, frame: types.FrameType) -> bool | None:
        tracker, code = self._recorder, frame.f_code
        is_import = code.co_name == "<module>" and code.co_filename == frame.f_globals.get(
            "__file__"
        )
        try:
            if is_import or not tracker.ledger.watched.namespace(frame.f_globals):
                return None
            followed = Frame(frame, self._calls, tracker.closures)
            tracker.closures.enter(frame)
            is_function = KNOWS_THIS_PYTHON and code.co_flags & inspect.CO_OPTIMIZED
            if not is_function or tracker.instructions[id(code)] > MOST_INSTRUCTIONS:
                followed.skim()
        except Exception as error:
            self._recorder.fail(error)
            return None
        self._frames.append(followed)
        return followed.is_followed

    def step(self, code: types.CodeType, offset: int) -> bool:
        frames, counts = self._frames, self._recorder.instructions
        if not (frames and frames[-1].code is code and frames[-1].is_followed):
            return False
        counts[id(code)] += 1
        try:
            if counts[id(code)] <= MOST_INSTRUCTIONS:
                frames[-1].step(offset)
                return True
            for each in (each for each in frames if each.code is code):
                each.skim()
        except Exception as error:
            self._recorder.fail(error)
        return False

    def leave(self, code: types.CodeType, value: object) -> None:
        frames = self._frames
        if not (frames and frames[-1].code is code):
            return
        ended = frames.pop()
        try:
            ended.end()
            result = value
            if code.co_name.endswith("__init__") and code.co_argcount:
                result = ended.frame.f_locals.get(code.co_varnames[0])
            is_result = code.co_name not in _ASIDE and not code.co_flags & inspect.CO_GENERATOR
            if not (is_result and frames and frames[-1].receive(result)):
                self._recorder.ledger.use(value)
        except Exception as error:
            self._recorder.fail(error)

    def interrupt(self, cause: str) -> None:
        self._recorder.interruption = cause
