"""All that tfcompat remembers in a process, in one object that tests can reset.

A module keeps what it must remember in a subclass of ``Part``, and gets its one instance from
``state.of``. What holds only within a call belongs to the calling thread, in a ``PerThread``.
"""

from __future__ import annotations

import contextlib
import threading
from typing import Any, Callable, ClassVar, ContextManager, Generic, Iterator, NamedTuple, TypeVar


class Part:
    """One module's share of the state. It is made on first use, without arguments."""

    #: It holds locks, or describes what TensorFlow cannot undo, such as a connection.
    outlives_reset: ClassVar[bool] = False

    def close(self) -> None:
        """Undo what was done to the process. ``reset`` calls it."""


SomePart = TypeVar("SomePart", bound=Part)
Value = TypeVar("Value")


class _ThreadValues(threading.local):
    def __init__(self) -> None:
        self.values: dict[object, Any] = {}


class ProcessState:
    """The parts, by their class."""

    def __init__(self) -> None:
        #: Held for short changes that take more than one step.
        self.lock = threading.RLock()
        self.thread = _ThreadValues()
        self._parts: dict[type, Any] = {}

    def of(self, kind: type[SomePart]) -> SomePart:
        """The one instance of a part."""
        try:
            return self._parts[kind]
        except KeyError:
            return self._parts.setdefault(kind, kind())

    def reset(self, *kinds: type[Part]) -> None:
        """Forget these parts, or all: seeds, strategies, compiled steps and lasting patches."""
        with self.lock:
            for kind, part in list(self._parts.items()):
                if (kind in kinds or not kinds) and not part.outlives_reset:
                    del self._parts[kind]
                    part.close()


state = ProcessState()


class PerThread(Generic[Value]):
    """A value of which each thread has its own."""

    def __init__(self, default: Value) -> None:
        self._default = default

    def get(self) -> Value:
        """This thread's value."""
        return state.thread.values.get(self, self._default)

    def set(self, value: Value) -> None:
        """Change this thread's value for good."""
        state.thread.values[self] = value

    @contextlib.contextmanager
    def set_to(self, value: Value) -> Iterator[None]:
        """Change this thread's value inside a ``with``."""
        previous = self.get()
        self.set(value)
        try:
            yield
        finally:
            self.set(previous)


#: Entered by each thread that takes over this thread's values, for as long as it has them.
thread_entry: PerThread[Callable[[], ContextManager[object]]] = PerThread(contextlib.nullcontext)


def with_thread_values(function: Callable[..., Value]) -> Callable[..., Value]:
    """The function, which in any thread sees the values that this thread has now."""
    inherited = dict(state.thread.values)

    def call(*args: object) -> Value:
        with temporarily(state.thread, values=dict(inherited)), thread_entry.get()():
            return function(*args)

    return call


class _Change(NamedTuple):
    attributes: dict[str, object]
    values: dict[str, object]

    def apply(self) -> _Change:
        """Returns the change that undoes it."""
        previous = {name: self.attributes.get(name, _ABSENT) for name in self.values}
        self.attributes.update(self.values)
        for name, value in self.values.items():
            if value is _ABSENT:
                del self.attributes[name]
        return _Change(self.attributes, previous)


_ABSENT = object()
#: What would undo the calls of ``temporarily`` that a replica is inside of.
_undoing: PerThread[list[_Change] | None] = PerThread(None)


@contextlib.contextmanager
def temporarily(owner: object, **values: object) -> Iterator[None]:
    """Set attributes of one object inside a ``with``, unseen by Keras's tracking."""
    held = _undoing.get()
    held = [] if held is None else held
    held.append(_Change(vars(owner), values).apply())
    try:
        yield
    finally:
        held.pop().apply()


def liftable_changes() -> ContextManager[None]:
    """What this thread sets ``temporarily`` from here on, ``changes_lifted`` can lift."""
    return _undoing.set_to([])


@contextlib.contextmanager
def changes_lifted() -> Iterator[None]:
    """Put those attributes back inside a ``with``, while other threads use the same objects."""
    held = _undoing.get() or []
    redoing = [change.apply() for change in reversed(held)]
    try:
        yield
    finally:
        held[:] = [change.apply() for change in reversed(redoing)]
