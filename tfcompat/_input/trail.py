"""Follow the random generators that a loader can reach, so that a later run can retrace them."""

from __future__ import annotations

import contextlib
from typing import Any, Dict, Iterator

from tfcompat._input import generators
from tfcompat._model_state import reach

#: Each generator's state, by the way to it.
States = Dict[str, Any]


class Trail:
    """The states that the generators had at the moments that a resumed run goes through again."""

    def __init__(self, loader: object) -> None:
        self._search = reach.Search(loader)
        self._search_again()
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
        self._search_again()  # It may have made new ones.
        if generators.plain(before) != generators.plain(self._states()):
            self._events[moment] = before

    def described(self) -> dict[str, Any]:
        """In a form that JSON takes."""
        return generators.plain({"moments": {**self._events, **self._batch}, "now": self._states()})

    @contextlib.contextmanager
    def retracing(self, described: dict[str, Any]) -> Iterator[None]:
        """Inside, calls start from the described states. After it, the generators are as then."""
        self._to_retrace = dict(described["moments"])
        yield
        self._to_retrace = {}
        self._set(described["now"])

    def _states(self) -> States:
        return {path: generators.state_of(each) for path, each in self._generators.items()}

    def _set(self, states: States) -> None:
        for path in states.keys() & self._generators.keys():
            generators.set_state(self._generators[path], states[path])

    def _search_again(self) -> None:
        found = generators.found_by(self._search).items()
        self._generators = {f"{path} ({generators.kind_of(each)})": each for path, each in found}
