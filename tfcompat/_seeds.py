"""The seed given to ``set_deterministic``, and the orders of examples that follow from it."""

from __future__ import annotations

import itertools
import random
import zlib

import numpy as np

_seed: int | None = None
#: Decides the orders in the absence of a seed, where several processes must agree on them.
_shared: int | None = None
_passes = itertools.count()
_layers = itertools.count()


def restart(seed: int) -> None:
    """Seed Python and NumPy, and start all orders again."""
    global _seed, _passes, _layers
    _seed, _passes, _layers = seed, itertools.count(), itertools.count()
    random.seed(seed)
    np.random.seed(seed)


def share(cluster: str) -> None:
    """Shuffle as every other process does that names the same cluster."""
    global _shared
    _shared = zlib.crc32(cluster.encode())


def current() -> int | None:
    """The seed, or ``None`` if ``set_deterministic`` was not called."""
    return _seed


def next_pass() -> int:
    """Number the shuffled passes that belong to no model."""
    return next(_passes)


def for_layer() -> int:
    """A seed for a layer of ours that was given none."""
    if _seed is None:
        return random.getrandbits(32)
    return int(np.random.RandomState([_seed, 2, next(_layers)]).randint(2**31 - 1))


def permutation(size: int, *stream: int) -> np.ndarray:
    """An order that depends on the seed and ``stream`` alone.

    ``RandomState`` is frozen, so the order is the same with every NumPy.
    """
    seed = _shared if _seed is None else _seed
    if seed is None:
        return np.random.permutation(size)
    return np.random.RandomState([seed, *stream]).permutation(size)
