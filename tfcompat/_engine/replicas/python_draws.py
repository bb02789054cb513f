"""Give each replica the random numbers that Python draws while the step is traced on one device.

The replicas run the step's Python one after another, each up to the next point where they meet.
The first one draws, and the others draw the same again.
"""

from __future__ import annotations

import contextlib
import random
from typing import Any, Callable, Iterator

import numpy as np

from tfcompat._backend import replica_context, seeds
from tfcompat._backend.patches import Applied, RowsPatch, wrap


class SameDraws:
    """The generators of one trace."""

    def __init__(self) -> None:
        #: Their states when the first replica's latest turn began.
        self._at_start: Any = None
        #: Their states when it ended.
        self._at_end: Any = None

    def patch(self) -> Applied:
        """A replica's turn ends where it meets the others."""
        return wrap(RowsPatch.DRAW_ALIKE, self._meet)

    @contextlib.contextmanager
    def on(self, position: int) -> Iterator[None]:
        """Around one replica's step."""
        self._begin_turn(position)
        try:
            yield
        finally:
            self._end_turn(position)

    def _meet(self, merge_call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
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

    def _states(self) -> Any:
        with seeds.global_generators_lock():
            name, words, *rest = np.random.get_state()
            return random.getstate(), (name, words.tolist(), *rest)

    def _set(self, states: Any) -> None:
        with seeds.global_generators_lock():
            random.setstate(states[0])
            np.random.set_state(states[1])
