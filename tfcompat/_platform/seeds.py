"""The seed given to ``set_deterministic``, and the streams that follow from it on the host.

The streams are a promise. ``docs/reproducibility.md`` defines them, and any change to what one
gives needs a new ``VERSION``. ``RandomState`` is frozen, so they are the same with every NumPy.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import enum
import random
import threading
import zlib
from typing import ContextManager, Hashable, Iterator, NamedTuple

import numpy as np

from tfcompat._common.state import Part, PerThread, state

VERSION = 1


class Use(enum.IntEnum):
    """What a stream is for. Its key starts with this number."""

    TRAINING = 0
    BATCHES = 1
    AUGMENTATION = 2
    WEIGHTS = 3
    OWN_SEED = 4
    VALIDATION = 5
    INFERENCE = 6
    CUSTOM_STEP = 7
    ELSEWHERE = 8


@dataclasses.dataclass
class Streams:
    """One call of ``set_deterministic``, and what has been drawn since."""

    seed: int | None = None
    #: How often each stream has been drawn from. A checkpoint holds the counts.
    counts: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    #: The same for the streams that only building a model draws from.
    built: collections.Counter[object] = dataclasses.field(default_factory=collections.Counter)


class Seeding(Part):
    """What ``set_deterministic`` has set for the whole process."""

    def __init__(self) -> None:
        self.latest = Streams()
        #: The main thread's streams. Those of other threads are valid until it gets new ones.
        self.of_main_thread = self.latest
        self.portable = False
        #: Decides the orders in the absence of a seed, where several processes must agree on them.
        self.cluster_seed: int | None = None
        self.generation = 0


class _GlobalGenerators(Part):
    outlives_reset = True

    def __init__(self) -> None:
        self.lock = threading.RLock()


#: The streams that a thread has started, and those that the main thread had then.
_own_streams: PerThread[tuple[Streams, Streams] | None] = PerThread(None)


def streams() -> Streams:
    """A thread that has called ``set_deterministic`` keeps its own. Others get the latest."""
    seeding, own = state.of(Seeding), _own_streams.get()
    return own[0] if own and own[1] is seeding.of_main_thread else seeding.latest


def restart(seed: int, portable: bool) -> None:
    """Seed Python and NumPy, and start all streams again."""
    seeding = state.of(Seeding)
    if portable != seeding.portable or (portable and seed != current()):
        outdate_programs()
    started = Streams(seed)
    seeding.latest, seeding.portable = started, portable
    if threading.current_thread() is threading.main_thread():
        seeding.of_main_thread = started
    else:
        _own_streams.set((started, seeding.of_main_thread))
    random.seed(seed)
    np.random.seed(seed)


def shuffle_with(cluster: str) -> None:
    """Shuffle as every other process does that names the same cluster."""
    state.of(Seeding).cluster_seed = zlib.crc32(cluster.encode())


def current() -> int | None:
    """The seed, or ``None`` if ``set_deterministic`` was not called."""
    return streams().seed


def is_portable() -> bool:
    """Whether results are to be the same on every release."""
    return state.of(Seeding).portable


def outdate_programs() -> None:
    """Say that something has changed that compiled steps have baked in."""
    with state.lock:
        state.of(Seeding).generation += 1


def numbers_steps() -> bool:
    """Whether a compiled step takes its own number, from which seeded layers and ops draw."""
    return current() is not None


def program_key() -> Hashable:
    """What a compiled step has baked in of the streams."""
    seeding = state.of(Seeding)
    return seeding.generation, current()


def take(name: str, amount: int = 1) -> int:
    """The next number of one of the streams' ``counts``."""
    counts = streams().counts
    with state.lock:
        counts[name] += amount
        return counts[name] - amount


def for_layer() -> int:
    """A seed for a layer of ours that was given none."""
    seed, built = current(), streams().built
    if seed is None:
        return random.getrandbits(32)
    built[Use.AUGMENTATION] += 1
    key = [seed, Use.AUGMENTATION, built[Use.AUGMENTATION] - 1]
    return int(np.random.RandomState(key).randint(2**31 - 1))


def global_generators_lock() -> ContextManager[object]:
    """Give the lock on Python's and NumPy's global generators.

    Held while we have seeded Python's and NumPy's global generators for one purpose.
    """
    return state.of(_GlobalGenerators).lock


@contextlib.contextmanager
def global_generators_preserved() -> Iterator[None]:
    """Leave Python's and NumPy's global generators as they are now. Threads take turns."""
    with global_generators_lock():
        python, numpy = random.getstate(), np.random.get_state()
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


class Pass(NamedTuple):
    """One pass over the data."""

    #: Tells it from all other passes.
    key: tuple[int, ...]
    shuffle: bool = False

    @classmethod
    def next(cls, use: Use, shuffle: bool = False) -> Pass:
        """A pass that belongs to no epoch. Shuffled ones are counted by themselves."""
        number = take(f"{use.name.lower()} {'shuffled' if shuffle else 'in order'}")
        return cls((use, number) if shuffle else (use, number, 1), shuffle)

    def order(self, size: int) -> np.ndarray | None:
        """A permutation that depends on the seed and the key alone, if there is to be one."""
        seed = state.of(Seeding).cluster_seed if current() is None else current()
        if not self.shuffle:
            return None
        if seed is None:
            return np.random.permutation(size)
        return np.random.RandomState([seed, *self.key]).permutation(size)
