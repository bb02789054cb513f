"""Put a script into portable mode, and learn how much of that it would have done by itself."""

from __future__ import annotations

import contextlib
import random
from typing import Any, Callable, ContextManager, Iterator

import numpy as np

import tfcompat
from tfcompat._common.state import state
from tfcompat._platform import seeds
from tfcompat._platform.patching import Patches, Span, Target
from tfcompat._steps import events
from tfcompat._tools.compare.assumptions import SEED

_patches = Patches(Span.RECORDING)


class ForcedSeed:
    """Whether the script will seed is not known at its start, so all is seeded for it."""

    def __init__(self) -> None:
        self._forced_portable = False
        self._our_streams = seeds.Streams()
        #: The global generators that still run on our seed, each with its state at the start.
        self._on_our_seed: dict[object, object] = {}
        self._drew_on_our_seed = False

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Enter this before the script starts."""
        state.of(events.Audience).wants_portable_mode = self._force_portable
        for generator in (random, np.random):
            generator.seed(SEED)
            self._on_our_seed[generator] = _state_of(generator)
        with _patches.applied(self):
            yield

    def importing(self) -> ContextManager[None]:
        """Keep the global generators as they are during an import.

        Some releases draw while they are imported, which ``set_deterministic`` does first.
        """
        return seeds.global_generators_preserved()

    def start_portable_mode(self) -> None:
        """Call this once TensorFlow is imported."""
        on_our_seed, self._on_our_seed = self._on_our_seed, {}
        with seeds.global_generators_preserved():  # The script may have seeded NumPy by now.
            tfcompat.set_deterministic(SEED, ops=False, portable=True)
        self._on_our_seed, self._our_streams = on_our_seed, seeds.streams()

    def assumed(self) -> list[str]:
        """The keys in ``ASSUMPTIONS`` of what the script has relied on."""
        ours = self._our_streams
        if seeds.streams() is ours:
            return ["seed"]
        is_late = self._drew_on_our_seed or any(ours.built.values()) or any(ours.counts.values())
        return ["early_seed"] * is_late + ["portable"] * self._forced_portable

    def _force_portable(self) -> bool:
        self._forced_portable = True
        return True

    @_patches.wrap(
        "random:seed",
        "numpy.random:seed",
        reason="With `--portable`, the report must tell whether the script drew before it seeded.",
    )
    def _note_scripts_seeds(
        self, target: Target, seed: Callable[..., None], *args: object, **kwargs: object
    ) -> None:
        generator = target.owner
        if generator in self._on_our_seed:
            self._drew_on_our_seed |= self._on_our_seed.pop(generator) != _state_of(generator)
        seed(*args, **kwargs)


def _state_of(generator: Any) -> object:
    if generator is random:
        return random.getstate()
    return [np.asarray(part).tolist() for part in generator.get_state()]
