"""Have Python report what a thread runs, beside any debugger, profiler or measure of coverage."""

from __future__ import annotations

import abc
import contextlib
import sys
import threading
import types
from typing import Any, Callable, Iterator

from tfcompat._common.state import Part, state
from tfcompat._platform import internals
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span

_monitoring: Any = getattr(sys, "monitoring", None)


class Observer(abc.ABC):
    """Is told of one thread's code, other than that of libraries. Its methods raise nothing."""

    @abc.abstractmethod
    def enter(self, frame: types.FrameType) -> bool | None:
        """Whether to report this frame's instructions; ``None`` to report not even its end."""

    @abc.abstractmethod
    def step(self, code: types.CodeType, offset: int) -> bool:
        """An instruction is about to run. Returns whether to go on reporting them."""

    @abc.abstractmethod
    def leave(self, code: types.CodeType, value: object) -> None:
        """A frame returns or yields this value, or raises."""

    @abc.abstractmethod
    def interrupt(self, cause: str) -> None:
        """Note that some code may have run unreported."""


class _Observers(Part):
    outlives_reset = True  # Each is ended by whoever has started it.

    def __init__(self) -> None:
        self.by_thread: dict[int, Observer] = {}
        #: From Python 3.12: our number among its tools, and the code that reports to it.
        self.tool: int | None = None
        self.reporting: dict[int, types.CodeType] = {}


@contextlib.contextmanager
def reporting_to(observer: Observer) -> Iterator[None]:
    """Have this thread report to the observer inside a ``with``, unless it has one."""
    observers, thread = state.of(_Observers), threading.get_ident()
    if thread in observers.by_thread:
        yield
        return
    with (_monitored if _monitoring else _traced)(observer):
        yield


@contextlib.contextmanager
def _registered(observer: Observer) -> Iterator[None]:
    by_thread = state.of(_Observers).by_thread
    by_thread[threading.get_ident()] = observer
    try:
        yield
    finally:
        del by_thread[threading.get_ident()]


# From Python 3.12, tools do not get in each other's way, and a library's code reports only once.


@contextlib.contextmanager
def _monitored(observer: Observer) -> Iterator[None]:
    observers = state.of(_Observers)
    try:
        with _registered(observer):
            with state.lock:
                if observers.tool is None:
                    _start_monitoring(observers)
            if observers.tool is None:
                observer.interrupt("other tools take all places in sys.monitoring")
            yield
    finally:
        with state.lock:
            if not observers.by_thread and observers.tool is not None:
                _stop_monitoring(observers)


def _start_monitoring(observers: _Observers) -> None:
    events, by_thread = _monitoring.events, observers.by_thread
    tool = next((each for each in (4, 3) if _monitoring.get_tool(each) is None), None)
    if tool is None:
        return

    def report(code: types.CodeType, instructions: bool) -> None:
        observers.reporting[id(code)] = code
        wanted = events.PY_RETURN | events.PY_YIELD | events.INSTRUCTION * instructions
        _monitoring.set_local_events(tool, code, wanted)

    def enter(code: types.CodeType, _: int, *error: object) -> object:
        frame = sys._getframe(1)
        if is_library(frame.f_globals.get("__name__")):
            return None if error else _monitoring.DISABLE
        observer = by_thread.get(threading.get_ident())
        wanted = observer.enter(frame) if observer else None
        if wanted is not None:
            report(code, wanted)
        return None

    def step(code: types.CodeType, offset: int) -> None:
        observer = by_thread.get(threading.get_ident())
        if observer and not observer.step(code, offset):
            report(code, False)

    def leave(code: types.CodeType, _: int, value: object) -> None:
        observer = by_thread.get(threading.get_ident())
        if observer:
            observer.leave(code, value)

    _monitoring.use_tool_id(tool, "tfcompat")
    observers.tool = tool
    callbacks: dict[int, Callable[..., object]] = {
        **dict.fromkeys((events.PY_START, events.PY_RESUME, events.PY_THROW), enter),
        **dict.fromkeys((events.PY_RETURN, events.PY_YIELD), leave),
        events.PY_UNWIND: lambda code, offset, _: leave(code, offset, None),
        events.INSTRUCTION: step,
    }
    for event, callback in callbacks.items():
        _monitoring.register_callback(tool, event, callback)
    everywhere = events.PY_START | events.PY_RESUME | events.PY_THROW | events.PY_UNWIND
    _monitoring.set_events(tool, everywhere)


def _stop_monitoring(observers: _Observers) -> None:
    tool, observers.tool = observers.tool, None
    _monitoring.set_events(tool, 0)
    while observers.reporting:
        _monitoring.set_local_events(tool, observers.reporting.popitem()[1], 0)
    _monitoring.free_tool_id(tool)


# Before that, a thread has one trace function. Ours passes every event on to the one before it.


@contextlib.contextmanager
def _traced(observer: Observer) -> Iterator[None]:
    previous: Any = sys.gettrace()
    frames: list[types.FrameType] = []

    def on_call(frame: types.FrameType, event: str, arg: object) -> Any:
        theirs = previous and previous(frame, event, arg)
        if previous and sys.gettrace() is previous:  # That of coverage puts itself back.
            sys.settrace(on_call)
        module = frame.f_globals.get("__name__")
        if module == "bdb" and frame.f_code.co_name == "set_trace":  # It is about to take over.
            for each in frames:
                each.f_trace_opcodes, each.f_trace_lines = False, True
        wanted = None if is_library(module) else observer.enter(frame)
        if wanted is None:
            return theirs
        frames.append(frame)
        frame.f_trace_opcodes, frame.f_trace_lines = wanted, theirs is not None
        return within(theirs)

    def within(theirs: Any) -> Any:
        def on_event(frame: types.FrameType, event: str, arg: object) -> None:
            if event == "opcode":
                frame.f_trace_opcodes = observer.step(frame.f_code, frame.f_lasti)
                return
            if event == "return":
                observer.leave(frames.pop().f_code, arg)
                frame.f_trace_opcodes, frame.f_trace_lines, frame.f_trace = False, True, theirs
            if theirs:
                theirs(frame, event, arg)

        return on_event

    on_call.is_alone = previous is None  # type: ignore[attr-defined]
    with _registered(observer):
        sys.settrace(on_call)
        try:
            yield
        finally:
            if sys.gettrace() is on_call:
                sys.settrace(previous)
            else:
                observer.interrupt("a debugger has taken over")


#: They take our trace function off wherever TensorFlow works long by itself.
shortcuts = Patches(Span.TRACE, only=lambda: not _monitoring)


@shortcuts.wrap(
    "<op_def_library>._apply_op_helper",
    "tensorflow.python.framework.constant_op._constant_impl",
    "tensorflow.python.framework.auto_control_deps:AutomaticControlDependencies.__exit__",
    reason="Before Python 3.12, watching what a step reads would slow down the making of each op.",
    on=lambda: [internals.maker_of_ops()],
)
@shortcuts.wrap(
    "tensorflow.python.autograph.impl.api._convert_actual",
    reason="It would slow down AutoGraph's rewriting of each function as well.",
    when="autograph_parses_all",
)
def _unobserved(function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    ours = sys.gettrace()
    if not getattr(ours, "is_alone", False):
        return function(*args, **kwargs)
    sys.settrace(None)
    try:
        return function(*args, **kwargs)
    finally:
        sys.settrace(sys.gettrace() or ours)
