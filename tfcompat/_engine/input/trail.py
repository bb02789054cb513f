"""Follow the random generators that a loader can reach, so that a later run can retrace them."""

from __future__ import annotations

import contextlib
import random
from typing import Any, Dict, Iterator

import numpy as np

from tfcompat._engine.input import reach

#: Each generator's state, by the way to it.
States = Dict[str, Any]


class Trail:
    """The states that the generators had at the moments that a resumed run goes through again."""

    def __init__(self, loader: object) -> None:
        self._loader = loader
        self._generators = _search(loader)
        #: Before each of the loader's events that drew, and before its latest batch.
        self._events: dict[str, States] = {}
        self._batch: dict[str, States] = {}
        self._to_retrace: dict[str, States] = {}

    @contextlib.contextmanager
    def at(self, moment: str, is_event: bool) -> Iterator[None]:
        """Around each call of the loader."""
        self._set(self._to_retrace.pop(moment, {}))
        before = self._states()
        yield
        if not is_event:
            self._batch = {moment: before}
            return
        self._generators = _search(self._loader)  # It may have made new ones.
        if _plain(before) != _plain(self._states()):
            self._events[moment] = before

    def described(self) -> dict[str, Any]:
        """In a form that JSON takes."""
        return _plain({"moments": {**self._events, **self._batch}, "now": self._states()})

    @contextlib.contextmanager
    def retracing(self, described: dict[str, Any]) -> Iterator[None]:
        """Inside, calls start from the described states. After it, the generators are as then."""
        self._to_retrace = dict(described["moments"])
        yield
        self._to_retrace = {}
        self._set(described["now"])

    def _states(self) -> States:
        return {path: _state_of(each) for path, each in self._generators.items()}

    def _set(self, states: States) -> None:
        for path in states.keys() & self._generators.keys():
            _set_state(self._generators[path], states[path])


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        is_modern = hasattr(np.random, "Generator")
        return generator.get_state(legacy=False) if is_modern else generator.get_state()
    return generator.bit_generator.state


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    elif not isinstance(generator, np.random.RandomState):
        generator.bit_generator.state = state
    elif isinstance(state, dict) and state["bit_generator"] == "MT19937":  # Any NumPy takes this.
        words, position = state["state"]["key"], state["state"]["pos"]
        generator.set_state(("MT19937", words, position, state["has_gauss"], state["gauss"]))
    else:
        generator.set_state(state if isinstance(state, dict) else tuple(state))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    return value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value


def _search(loader: object) -> dict[str, Any]:
    kinds = ((path, part, reach.kind_of_generator(part)) for path, part in reach.reachable(loader))
    return {f"{path} ({kind})": part for path, part, kind in kinds if kind}
