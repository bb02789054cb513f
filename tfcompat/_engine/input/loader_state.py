"""The state of the user's loader: its random generators, and what copies of it cannot share."""

from __future__ import annotations

import contextlib
import io
import json
import random
import secrets
import zlib
from typing import Any, Iterator

import numpy as np

from tfcompat._backend import seeds
from tfcompat._backend.patches import Applied, all_of
from tfcompat._backend.protocols import Loader
from tfcompat._common.state import temporarily
from tfcompat._engine.input.forks import UnforkableError

#: The image iterators of Keras seed NumPy with their own seed plus this count of loaded batches.
_COUNT = "total_batches_seen"


def _attributes(loader: Loader) -> dict[str, Any]:
    return getattr(loader, "__dict__", {})


@contextlib.contextmanager
def seeded(loader: Loader, key: tuple[int, ...]) -> Iterator[None]:
    """Make the global generators and the loader's own give what depends on ``key`` alone."""
    seed = seeds.current()
    words = [secrets.randbits(32) if seed is None else seed, *map(int, key)]
    with seeds.global_generators_preserved(), all_of(_own_generators(loader, words)):
        np.random.seed(words)
        random.seed(_number(words))
        yield


def _number(words: list[int]) -> int:
    return int.from_bytes(np.array([*words, 1], "<u4").tobytes(), "little")


def _own_generators(loader: Loader, words: list[int]) -> Iterator[Applied]:
    for name, value in list(_attributes(loader).items()):
        if isinstance(value, np.random.RandomState):
            yield _reseeded(value.get_state, value.set_state, value.seed, words)
        elif type(value) is random.Random:
            yield _reseeded(value.getstate, value.setstate, _seeder(value), words)
        elif hasattr(type(value), "bit_generator"):
            yield _reseeded_bits(value.bit_generator, words)
        elif name == _COUNT:
            yield temporarily(loader, **{name: zlib.crc32(bytes(str(words), "ascii")) >> 2})


def _seeder(generator: random.Random) -> Any:
    return lambda words: generator.seed(_number(words))


def _reseeded_bits(bits: Any, words: list[int]) -> Applied:
    def set_state(state: Any) -> None:
        bits.state = state

    return _reseeded(
        lambda: bits.state, set_state, lambda key: set_state(type(bits)(key).state), words
    )


@contextlib.contextmanager
def _reseeded(get_state: Any, set_state: Any, seed: Any, words: list[int]) -> Iterator[None]:
    """The generator's own state is part of the key, so that the user's seed still counts."""
    state = get_state()
    seed([zlib.crc32(json.dumps(state, default=lambda array: array.tolist()).encode()), *words])
    try:
        yield
    finally:
        set_state(state)


def require_forkable(loader: Loader) -> None:
    """A loader may read on from where its last batch ended, which each copy would do by itself."""
    for name, file in _attributes(loader).items():
        if isinstance(file, io.IOBase) and not isinstance(file, (io.BytesIO, io.StringIO)):
            if not file.closed and file.readable():
                raise UnforkableError(f"Processes cannot share the open file in self.{name}")


def changed(loader: Loader, before: dict[str, Any]) -> list[str]:
    """The attributes that were set to other objects."""
    now = _attributes(loader)
    return [name for name in now if now[name] is not before.get(name) and name != _COUNT]
