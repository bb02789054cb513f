"""What the user asked of an optimizer, as opposed to where callbacks have moved it since."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import weakref
from typing import Any, Dict, Iterator

from tfcompat._checkpoints import entries
from tfcompat._common.state import Part, state
from tfcompat._errors import UnsupportedError
from tfcompat._model_state.optimizer_state import OptimizerState
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Model, Optimizer, Strategy
from tfcompat._platform.runtime_base import Feature

Settings = Dict[str, Any]
RATE = "learning_rate"


@dataclasses.dataclass
class Seen:
    """One optimizer's settings over time."""

    #: When we first met it.
    compiled: Settings
    #: It had made no step by then, so nothing can have moved them.
    certain: bool
    #: The same, with what the user has changed between our calls.
    asked: Settings
    #: As our last call left them.
    left: Settings

    def described(self) -> dict[str, Any]:
        """For the manifest."""
        return {"compiled": self.compiled, "certain": self.certain, "asked": dict(self.asked)}


class _Optimizers(Part):
    def __init__(self) -> None:
        self.seen: weakref.WeakKeyDictionary[Optimizer, Seen] = weakref.WeakKeyDictionary()
        #: Those that ``fit_dataset`` is training with, whose changes are the callbacks' work.
        self.training: weakref.WeakSet[Optimizer] = weakref.WeakSet()


def observe(optimizer: OptimizerState, by_user: bool = True) -> Seen:
    """Look at the settings. Unless ``by_user``, whatever has changed is our own doing."""
    known, now = state.of(_Optimizers), optimizer.settings()
    seen = known.seen.get(optimizer.optimizer)
    if seen is None:
        seen = known.seen[optimizer.optimizer] = Seen(now, not optimizer.steps(), dict(now), now)
    if by_user and optimizer.optimizer not in known.training:
        seen.asked.update((name, now[name]) for name in differing(seen.left, now))
    seen.left = now
    return seen


@contextlib.contextmanager
def training(model: Model, strategy: Strategy) -> Iterator[None]:
    """The time in which callbacks may move the settings of the model's optimizers."""
    optimizers, active = [], state.of(_Optimizers).training
    if not runtime.obstacle(Feature.CHECKPOINTS, strategy):
        for optimizer in entries.held_optimizers(model).values():
            with contextlib.suppress(UnsupportedError):  # It will never be in a checkpoint.
                optimizers.append(OptimizerState(optimizer))
    for each in optimizers:
        observe(each)
        active.add(each.optimizer)
    try:
        yield
    finally:
        for each in optimizers:
            active.discard(each.optimizer)
            with contextlib.suppress(Exception):  # The error of a lost device is under way.
                observe(each, by_user=False)


def differing(one: Settings, other: Settings) -> list[str]:
    """The names of the settings that differ. Releases do not all have the same ones."""
    return [name for name in one if name in other and not _same(one[name], other[name])]


def differences(own: Settings, saved: Settings) -> list[str]:
    """The same, in words."""
    return [
        f"{name} is {_shown(own[name])}, but in the file {_shown(saved[name])}"
        for name in differing(own, saved)
    ]


def _same(one: object, other: object) -> bool:
    if isinstance(one, float) and isinstance(other, float):  # Some releases round to float32.
        return math.isclose(one, other, rel_tol=2e-7)
    return one == other


def _shown(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)
