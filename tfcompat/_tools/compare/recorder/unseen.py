"""Notice training that is not recorded: ``train_on_batch``, or a loop of the script's own."""

from __future__ import annotations

import contextlib
import time
from typing import Any, Callable, Iterator, NamedTuple

from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Applied
from tfcompat._platform.protocols import Model, Optimizer
from tfcompat._platform.tf import has, is_variable, tf


class _Update(NamedTuple):
    """The first that an optimizer was heard to make."""

    optimizer: str
    when: float
    #: Before ``train_step``, Keras also traces an update when it loads a model, and never runs it.
    is_training: bool


class UnseenTraining:
    """Hears each update that an optimizer makes or traces outside the calls that are recorded.

    ``train_on_batch`` may run the function that ``fit`` has traced, and is then not heard. So after
    a ``fit`` the optimizer's own count of steps is watched too.
    """

    def __init__(self) -> None:
        self._open_fits = 0
        #: By the optimizer's id.
        self._heard: dict[int, _Update] = {}
        self._after_fit: list[tuple[Optimizer, int]] = []
        self._counted: set[str] = set()

    def listening(self) -> Applied:
        """Hear the optimizers, inside a ``with``."""
        return framework.before_applying(self._hear)

    def optimizers(self) -> list[str]:
        """The classes of those that have trained unseen."""
        heard = {update.optimizer for update in self._heard.values() if update.is_training}
        return sorted(self._counted | heard)

    def doubts(self) -> list[str]:
        """A warning for each that may have."""
        return [
            f"An optimizer ({name}) was set up outside the calls that are recorded. If that was "
            "for train_on_batch or a loop of your own, and not by load_model, it was not compared."
            for name in sorted({update.optimizer for update in self._heard.values()})
            if name not in self.optimizers()
        ]

    @contextlib.contextmanager
    def fitting(self, model: Model) -> Iterator[None]:
        """The time of a recorded ``fit``."""
        if has.train_step:
            self.read_counts()
        else:
            # A read now could add ops, and so change seeds. This fit shows what came before it.
            self._heard.pop(id(model.optimizer), None)
            self._after_fit = [pair for pair in self._after_fit if pair[0] is not model.optimizer]
        self._open_fits += 1
        try:
            yield
        finally:
            self._open_fits -= 1
        steps = _steps_of(model.optimizer)
        if steps is not None:
            self._after_fit.append((model.optimizer, steps))

    def after_custom_step(self, seconds: float) -> None:
        """What was first heard during a recorded ``run_replica`` was the trace of its step."""
        started = time.perf_counter() - seconds
        self._heard = {key: each for key, each in self._heard.items() if each.when < started}

    def read_counts(self) -> None:
        """Call this before a recorded call trains, and before the optimizers are gone."""
        for optimizer, steps in self._after_fit:
            if (_steps_of(optimizer) or 0) > steps:
                self._counted.add(type(optimizer).__name__)
        self._after_fit = []

    def _hear(
        self,
        optimizer: Optimizer,
        gradients: object,
        _: object,
        apply: Callable[..., Any],
        summed: bool,
    ) -> Any:
        replica = replica_context.current()
        is_rehearsal = replica is not None and replica.as_one_device  # As in check_tpu.
        if not (self._open_fits or is_rehearsal):
            is_keras = not isinstance(optimizer, tf.compat.v1.train.Optimizer)
            is_training = has.train_step or tf.executing_eagerly() or not is_keras
            update = _Update(type(optimizer).__name__, time.perf_counter(), is_training)
            self._heard.setdefault(id(optimizer), update)
        return apply(gradients)


def _steps_of(optimizer: Optimizer) -> int | None:
    counter: Any = getattr(optimizer, "iterations", None)
    if not is_variable(counter):
        return None
    with contextlib.suppress(Exception):  # On 1.x the script may have closed its session.
        return int(runtime.evaluate([runtime.first_copy(framework.tf_variable(counter))])[0])
    return None
