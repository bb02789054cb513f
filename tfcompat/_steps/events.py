"""What the engine tells those who listen, such as the recorder of ``tfcompat compare``."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING, Any, Callable, ContextManager, Mapping

from tfcompat._common.state import Part, state
from tfcompat._platform.protocols import Model

if TYPE_CHECKING:
    from tfcompat._input.batch import Batch


class Listener:
    """Each method is an event. While anyone listens, training takes its batches one at a time."""

    def fitting(self, model: Model, batch_size: int, replicas: int) -> ContextManager[object]:
        """Entered for the time in which ``fit_dataset`` trains the model."""
        return contextlib.nullcontext()

    def before_training_step(self, model: Model) -> None:
        """The step is traced, so all of its weights exist, and it is about to run."""

    def after_training_step(self, model: Model, batch: Batch, logs: Mapping[str, Any]) -> None:
        """The step has run on this batch."""

    def serve(self, kind: str, model: Model, compute: Callable[[], Any]) -> Any:
        """Give the results of ``compute``, which runs ``predict_dataset`` or ``evaluate_dataset``.

        ``kind`` is ``predict`` or ``evaluate``.
        """
        return compute()

    def running_custom_step(self) -> ContextManager[object]:
        """Entered for a call of ``run_replica`` from Python, with its trace."""
        return contextlib.nullcontext()

    def before_custom_step(
        self, program: object, code: object, captured: Callable[[], list[object]]
    ) -> None:
        """``run_replica`` is about to run a program that it has traced from this code.

        ``captured`` lists the objects that the step refers to.
        """

    def after_custom_step(
        self, program: object, inputs: object, result: object, seconds: float
    ) -> None:
        """The program has run on a batch or, without one, on its arguments."""


class Audience(Part):
    """Who listens, and what they have asked for."""

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        #: Asked whether a call of ``set_deterministic`` without ``portable=True`` is to have it.
        self.wants_portable_mode: Callable[[], bool] = lambda: False


def listeners() -> list[Listener]:
    """Append to this list to listen."""
    return state.of(Audience).listeners


def served(kind: str, model: Model, compute: Callable[[], Any]) -> Any:
    """Give the results of ``compute``, by way of each listener's ``serve``."""
    for listener in listeners():
        compute = functools.partial(listener.serve, kind, model, compute)
    return compute()
