"""The seed given to ``set_deterministic``, and the streams that follow from it on the host.

The streams are a promise. ``docs/reproducibility.md`` defines them, and any change to what one
gives needs a new ``VERSION``. ``RandomState`` is frozen, so they are the same with every NumPy.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import random
import zlib
from typing import Iterator, NamedTuple

import numpy as np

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


_seed: int | None = None
_portable = False
#: Decides the orders in the absence of a seed, where several processes must agree on them.
_shared: int | None = None
_generation = 0
#: How often each stream has been drawn from. A checkpoint holds the counts.
counts: collections.Counter[str] = collections.Counter()
#: The same for the streams that only building a model draws from.
built: collections.Counter[object] = collections.Counter()


def restart(seed: int, portable: bool) -> None:
    """Seed Python and NumPy, and start all streams again."""
    global _seed, _portable
    if portable != _portable or (portable and seed != _seed):
        outdate_programs()
    _seed, _portable = seed, portable
    counts.clear()
    built.clear()
    random.seed(seed)
    np.random.seed(seed)


def share(cluster: str) -> None:
    """Shuffle as every other process does that names the same cluster."""
    global _shared
    _shared = zlib.crc32(cluster.encode())


def current() -> int | None:
    """The seed, or ``None`` if ``set_deterministic`` was not called."""
    return _seed


def is_portable() -> bool:
    """Whether results are to be the same on every release."""
    return _portable


def outdate_programs() -> None:
    """Say that something has changed that compiled steps have baked in."""
    global _generation
    _generation += 1


def generation() -> int:
    """A part of each compiled step's key."""
    return _generation


def take(name: str, amount: int = 1) -> int:
    """The next number of one of the ``counts``."""
    counts[name] += amount
    return counts[name] - amount


def for_layer() -> int:
    """A seed for a layer of ours that was given none."""
    if _seed is None:
        return random.getrandbits(32)
    built[Use.AUGMENTATION] += 1
    key = [_seed, Use.AUGMENTATION, built[Use.AUGMENTATION] - 1]
    return int(np.random.RandomState(key).randint(2**31 - 1))


@contextlib.contextmanager
def unmoved() -> Iterator[None]:
    """Leave Python's and NumPy's global generators as they are now."""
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
        seed = _shared if _seed is None else _seed
        if not self.shuffle:
            return None
        if seed is None:
            return np.random.permutation(size)
        return np.random.RandomState([seed, *self.key]).permutation(size)
