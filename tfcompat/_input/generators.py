"""Find random generators of every kind, and get, set and seed their states."""

from __future__ import annotations

import contextlib
import json
import random
import zlib
from typing import Any, Iterator, Sequence

import numpy as np

from tfcompat._common import alive
from tfcompat._model_state import reach


def found_by(search: reach.Search) -> dict[str, Any]:
    """Python's and NumPy's, and sequences of seeds for them, each by the way to it."""
    return search.find(reach.by_class(reach.is_generator_class))


def global_ones() -> list[Any]:
    """Those behind the functions of ``random`` and ``np.random``."""
    return [random.random.__self__, np.random.get_state.__self__]  # type: ignore[attr-defined]


def all_in_process() -> list[Any]:
    """Every generator that is alive. It takes some hundredths of a second."""
    objects = alive.objects()
    kinds = set(filter(reach.is_generator_class, set(map(type, objects))))
    return [each for each in objects if type(each) in kinds]


def source_of(generator: object) -> Any:
    """The object that holds a generator's state, which several may share."""
    return getattr(generator, "bit_generator", generator)


def kind_of(generator: object) -> str:
    """The name of its algorithm or class."""
    for cls in (random.Random, np.random.RandomState):
        if isinstance(generator, cls):
            return cls.__name__
    return type(source_of(generator)).__name__


def state_of(generator: Any) -> Any:
    """Nested collections of numbers and arrays."""
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        is_modern = hasattr(np.random, "Generator")
        return generator.get_state(legacy=False) if is_modern else generator.get_state()
    if _spawns(generator):
        return generator.n_children_spawned
    return source_of(generator).state


def set_state(generator: Any, state: Any) -> None:
    """Set a generator's state, also one that has been through ``plain``."""
    if isinstance(generator, random.Random):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    elif _spawns(generator):
        generator.__init__(**{**generator.state, "n_children_spawned": state})
    elif not isinstance(generator, np.random.RandomState):
        source_of(generator).state = state
    elif isinstance(state, dict) and state["bit_generator"] == "MT19937":  # Any NumPy takes this.
        words, position = state["state"]["key"], state["state"]["pos"]
        generator.set_state(("MT19937", words, position, state["has_gauss"], state["gauss"]))
    else:
        generator.set_state(state if isinstance(state, dict) else tuple(state))


def plain(state: object) -> Any:
    """In a form that JSON takes."""
    if isinstance(state, dict):
        return {key: plain(each) for key, each in state.items()}
    if isinstance(state, (list, tuple)):
        return list(map(plain, state))
    return state.tolist() if isinstance(state, (np.ndarray, np.generic)) else state


def checksum(generator: object) -> int:
    """Tells one state from another."""
    state = state_of(generator)
    if isinstance(generator, np.random.RandomState) and _twists(state):
        state = generator.get_state()
    return zlib.crc32(json.dumps(state, default=plain).encode())


@contextlib.contextmanager
def seeded(generator: object, words: Sequence[int]) -> Iterator[None]:
    """Have the generator depend on these words alone, inside a ``with``."""
    state = state_of(generator)
    if isinstance(generator, random.Random):
        generator.seed(as_number(words))
    elif _spawns(generator):
        set_state(generator, zlib.crc32(str(words).encode()) >> 1)
    elif not isinstance(generator, np.random.RandomState):
        set_state(generator, type(source_of(generator))(words).state)
    elif _twists(state):
        generator.seed(words)
    else:
        bits = getattr(np.random, state["bit_generator"])(words)
        generator.set_state(np.random.RandomState(bits).get_state(legacy=False))
    try:
        yield
    finally:
        set_state(generator, state)


def as_number(words: Sequence[int]) -> int:
    """A seed for Python's generator."""
    return int.from_bytes(np.array([*words, 1], "<u4").tobytes(), "little")


def _twists(state: object) -> bool:
    return not isinstance(state, dict) or state["bit_generator"] == "MT19937"


def _spawns(generator: object) -> bool:
    return hasattr(type(generator), "n_children_spawned")
