"""Record a step of the script's own loop, whichever way it has updated its variables."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterable, Iterator, Sequence

import numpy as np

from tfcompat._platform.protocols import Optimizer
from tfcompat._platform.tf import is_variable, nest
from tfcompat._tools.compare.differences import LOOP
from tfcompat._tools.compare.recorder import digests, private, settings, weights
from tfcompat._tools.compare.recorder.journal import Journal
from tfcompat._tools.compare.recorder.training import Training


class Loops:
    """The updates of one set of variables are one training."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        #: By a plain variable's ``id``, the settings of the last optimizer that was given it.
        self.optimizers: dict[int, Optimizer] = {}

    def begin(
        self, variables: Sequence[Any], others: Callable[[], Iterable[Any]], session: Any = None
    ) -> Training | None:
        """Get ready for a step that updates these plain variables, unless ``fit`` records it.

        ``others`` lists the variables among which their moving statistics are.
        """
        journal, key = self._journal, (id(session), frozenset(map(id, variables)))
        if not variables or (journal.fitted and journal.is_being_fitted(variables)):
            return None
        if key not in journal.open:
            owners = weights.with_their_statistics(variables, others())
            number = 1 + sum(each.record["through"] == LOOP for each in journal.trainings)
            training = journal.training(key, f"loop {number}", LOOP, owners)
            with journal.is_inside.set_to(True):
                if id(variables[0]) in self.optimizers and session is None:
                    training.note(settings.of_optimizer(self.optimizers[id(variables[0])]))
                training.begin(session)
        return journal.open[key]

    @contextlib.contextmanager
    def running(self, training: Training) -> Iterator[None]:
        """The time of the step itself."""
        with self._journal.is_inside.set_to(True), training.clocked():
            yield

    def end(self, training: Training, values: dict[str, Any], inputs: Iterable[Any] = ()) -> None:
        """Add the step, with the single numbers among its values and the arrays it was given."""
        numbers = {name: np.asarray(value) for name, value in values.items() if _is_float(value)}
        arrays = (each for each in inputs if _rank(each))
        with self._journal.is_inside.set_to(True):
            training.step(numbers, lambda: digests.of_batch(arrays))


def trainable(variables: Iterable[Any]) -> list[Any]:
    """The first copies of those that hold trainable floats, each once."""
    firsts = (private.copies(each)[0] for each in variables)
    found = {id(each): each for each in firsts if each.trainable and each.dtype.is_floating}
    return list(found.values())


def named(results: object) -> dict[str, Any]:
    """A step's results, by their keys or their places."""
    if isinstance(results, dict):
        return {str(key): value for key, value in results.items()}
    leaves = [each for each in nest.flatten(results) if _is_float(each)]
    return {f"result[{index}]" if leaves[1:] else "result": v for index, v in enumerate(leaves)}


def _rank(value: Any) -> int | None:
    is_array = isinstance(value, (np.ndarray, np.generic)) or hasattr(value, "__array__")
    return len(value.shape) if is_array and not is_variable(value) else None


def _is_float(value: Any) -> bool:
    return _rank(value) == 0 and "float" in value.dtype.name
