"""The state of the user's loader: its random generators, and what copies of it cannot share."""

from __future__ import annotations

import contextlib
import io
import pickle
import random
import secrets
import zlib
from typing import Any, Iterator

import numpy as np

from tfcompat._common.state import temporarily
from tfcompat._input import generators
from tfcompat._input.forks import UnforkableError
from tfcompat._model_state import reach
from tfcompat._platform import seeds
from tfcompat._platform.patching import Applied, all_of
from tfcompat._platform.protocols import Loader

#: The image iterators of Keras seed NumPy with their own seed plus this count of loaded batches.
_COUNT = "total_batches_seen"
#: Seeding more generators than this for each batch would cost more than workers gain.
_MOST_SEEDED = 256


class Draws:
    """Gives each call of a loader its own random numbers, in whichever process it is made."""

    def __init__(self, loader: Loader) -> None:
        self._loader, self._search = loader, reach.Search(loader)
        #: Each generator, with a checksum of its state, so that the user's seed still counts.
        self._own: list[tuple[Any, int]] = []
        #: The image iterators that it is or holds.
        self._counting: list[Any] = []

    def look_again(self) -> None:
        """Find the loader's generators. Call it whenever the user's code may have made new ones."""
        is_generator = reach.by_class(reach.is_generator_class)
        is_iterator = reach.by_class(lambda cls: "Iterator" in cls.__name__)
        found = self._search.find(lambda each: is_generator(each) or is_iterator(each)).values()
        self._counting = [each for each in (self._loader, *found) if _COUNT in reach.own_dict(each)]
        sources = {id(generators.source_of(each)): each for each in filter(is_generator, found)}
        for each in generators.global_ones():
            sources.pop(id(each), None)
        self._own = [(it, generators.checksum(it)) for it in list(sources.values())[:_MOST_SEEDED]]

    @contextlib.contextmanager
    def seeded(self, key: tuple[int, ...]) -> Iterator[None]:
        """Make the global generators and the loader's own give what depends on ``key`` alone."""
        seed = seeds.current()
        words = [secrets.randbits(32) if seed is None else seed, *map(int, key)]
        with seeds.global_generators_preserved(), all_of(self._seeded(words)):
            np.random.seed(words)
            random.seed(generators.as_number(words))
            yield

    def _seeded(self, words: list[int]) -> Iterator[Applied]:
        for generator, checksum in self._own:
            yield generators.seeded(generator, [checksum, *words])
        for each in self._counting:
            yield temporarily(each, **{_COUNT: zlib.crc32(bytes(str(words), "ascii")) >> 2})


class StrayDraws:
    """Notices when a worker draws from a generator that ``Draws`` does not seed, wherever it is."""

    def __init__(self) -> None:
        """Make it just before the workers. Whatever is seeded for a batch is put back after it."""
        self._generators = generators.all_in_process()

    @contextlib.contextmanager
    def refused(self) -> Iterator[None]:
        """Around a worker's call of the loader."""
        before = self._states()
        yield
        if self._states() != before:
            raise UnforkableError(
                "Each worker would repeat the numbers of a random generator that tfcompat cannot "
                "seed for each batch (keep it in an attribute of the loader)"
            )

    def _states(self) -> list[bytes]:
        return [pickle.dumps(generators.state_of(each)) for each in self._generators]


def require_forkable(loader: Loader) -> None:
    """A loader may read on from where its last batch ended, which each copy would do by itself."""
    for name, file in reach.attributes(loader).items():
        if isinstance(file, io.IOBase) and not isinstance(file, (io.BytesIO, io.StringIO)):
            if not file.closed and file.readable():
                raise UnforkableError(f"Processes cannot share the open file in self.{name}")


def changed(loader: Loader, before: dict[str, Any]) -> list[str]:
    """The attributes that were set to other objects."""
    now = reach.attributes(loader)
    return [name for name in now if now[name] is not before.get(name) and name != _COUNT]
