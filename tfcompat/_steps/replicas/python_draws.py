"""Give each replica the random numbers that Python draws while the step is traced on one device.

The replicas run the step's Python one after another, each up to the next point where they meet.
The first one draws, and the others draw the same again.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

from tfcompat._input import generators
from tfcompat._model_state import reach
from tfcompat._platform import replica_context, seeds
from tfcompat._platform.patching import Patches, Span

patches = Patches(Span.TRACE)


class PythonDraws:
    """The global generators, and all that a step leads to."""

    def __init__(self, step: object) -> None:
        found = generators.found_by(reach.Search(step)).values()
        self._generators = [*generators.global_ones(), *found]
        #: Their states before the first trace, and when the first replica's turn began and ended.
        self._at_first = self._at_start = self._at_end = self._states()
        self._has_run = False

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Around each attempt to trace the step. Later ones draw what the first has drawn."""
        after_first = self._states() if self._has_run else None
        if after_first not in (None, self._at_first):
            self._set(self._at_first)
        self._has_run = True
        try:
            yield
        finally:
            if after_first is not None and after_first != self._states():
                self._set(after_first)

    @contextlib.contextmanager
    def on(self, position: int) -> Iterator[None]:
        """Around one replica's step."""
        self._begin_turn(position)
        try:
            yield
        finally:
            self._end_turn(position)

    @patches.wrap(
        "tf.distribute.ReplicaContext.merge_call",
        reason="Replicas take turns here, and each would go on with other random numbers of "
        "Python's.",
    )
    def _draw_alike(self, merge_call: Callable[..., Any], *args: object, **kwargs: object) -> Any:
        replica = replica_context.current()
        if replica is None:
            return merge_call(*args, **kwargs)
        self._end_turn(replica.position)
        result = merge_call(*args, **kwargs)
        self._begin_turn(replica.position)
        return result

    def _begin_turn(self, position: int) -> None:
        if position == 0:
            self._at_start = self._states()
        elif self._at_start != self._at_end:
            self._set(self._at_start)

    def _end_turn(self, position: int) -> None:
        if position == 0:
            self._at_end = self._states()
        elif self._at_start != self._at_end:
            self._set(self._at_end)

    def _states(self) -> list[Any]:
        with seeds.global_generators_lock():
            return [_comparable(generators.state_of(each)) for each in self._generators]

    def _set(self, states: list[Any]) -> None:
        with seeds.global_generators_lock():
            for generator, state in zip(self._generators, states):
                generators.set_state(generator, state)


def _comparable(state: object) -> Any:
    # Python's own state is a tuple of hundreds of integers, which needs no second look.
    is_pythons = isinstance(state, tuple) and isinstance(state[1], tuple)
    return state if is_pythons else generators.plain(state)
