"""What a file says of a model, in one form for all formats. Nothing here is Keras's."""

from __future__ import annotations

import functools
import operator
import re
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, Iterator

import numpy as np


@dataclass(eq=False)
class Array:
    """A stored value, which is read only when it is needed."""

    name: str
    shape: tuple[int, ...]
    read: Callable[[], np.ndarray]

    @property
    def size(self) -> int:
        return size_of(self.shape)


@dataclass(eq=False)
class StoredState:
    """What a file holds for one layer. Each format fills other fields."""

    #: ``.h5``: the weights of the layer and of all within it, the trainable ones first.
    listed: list[Array] | None = None
    #: The layer's own variables, by position (``.keras``) or by attribute (SavedModel).
    own: dict[str, Array] = field(default_factory=dict)
    #: The layers and containers that it holds, by attribute.
    parts: dict[str, StoredState] = field(default_factory=dict)
    #: Its vocabulary, and the index of the first of these tokens.
    tokens: list[Any] | None = None
    first_token: int = 0

    def at(self, path: str) -> StoredState | None:
        """The part at a path such as ``cells/0``."""
        found: StoredState | None = self
        for step in filter(None, path.split("/")):
            found = found.parts.get(step) if found else None
        return found

    def arrays(self) -> list[Array]:
        """All that it and its parts hold. A SavedModel's parts can form circles."""
        seen, waiting, found = {self}, [self], []
        for state in waiting:
            found += [*(state.listed or ()), *state.own.values()]
            new = [part for part in dict.fromkeys(state.parts.values()) if part not in seen]
            seen.update(new)
            waiting += new
        return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Output:
    """One tensor that one call of a layer returns."""

    layer: str
    call: int
    index: int


@dataclass
class Call:
    """The arguments of one call of a layer, with an ``Output`` for each tensor."""

    args: list[Any]
    kwargs: dict[str, Any]


@dataclass(eq=False)
class Config:
    """A configured object: a layer, an initializer, an optimizer and so on."""

    kind: str
    settings: dict[str, Any]
    #: A layer's name within its network.
    name: str = ""
    module: str = ""
    registered_as: str = ""
    calls: list[Call] = field(default_factory=list)
    state: StoredState | None = None
    #: Layers with the same identity are one layer, which several networks share.
    identity: object = field(default=None, repr=False)
    input_shape: Any = None
    #: Layers that the running Keras needs before each of its inputs, and after its first output.
    before: Config | None = None
    after: Config | None = None
    #: The version of the Keras that it computes as, if that is not the one that saved it.
    as_keras: str = ""

    @property
    def label(self) -> str:
        """For messages."""
        return f"{self.name!r} ({self.kind})" if self.name else self.kind


@dataclass(eq=False)
class Network(Config):
    """A functional model or, without ``outputs``, a sequential one."""

    layers: list[Config] = field(default_factory=list)
    inputs: Any = None
    outputs: Any = None


@dataclass(frozen=True)
class Function:
    """A function that the file names."""

    name: str
    module: str = ""


@dataclass
class Bytecode:
    """A function that the file holds."""

    code: str
    defaults: Any
    closure: Any


@dataclass
class Training:
    """The arguments of ``compile``, and what the optimizer has learnt."""

    arguments: dict[str, Any]
    #: The optimizer's variables in its own order, where a format has no names for them.
    listed: list[Array] = field(default_factory=list)
    #: Or its counters by name, and for each weight its slots by name.
    scalars: dict[str, Array] = field(default_factory=dict)
    slots: dict[Array, dict[str, Array]] = field(default_factory=dict)


@dataclass
class Description:
    """A saved model. ``root`` is ``None`` for a SavedModel that only has its graph."""

    root: Config | None
    #: The version of the Keras that saved it, as the file has it.
    keras: str = ""
    training: Training | None = None
    #: The folder of a SavedModel.
    graph: str | None = None
    #: Whether the model had to be made of that graph.
    calls_graph: bool = False
    #: The architecture and the weights, if they are two files.
    files: list[str] = field(default_factory=list)
    #: What the user must be told.
    notes: list[str] = field(default_factory=list)


def size_of(shape: Iterable[int]) -> int:
    """The number of values. NumPy's product would overflow."""
    return functools.reduce(operator.mul, map(int, shape), 1)


def leaves(value: object) -> Iterator[Any]:
    """All that stands in nested lists, tuples and dicts."""
    if isinstance(value, (dict, list, tuple)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    else:
        yield value


def mapped(change: Callable[[Any], Any], value: object) -> Any:
    """The same nesting, with each leaf changed."""
    if isinstance(value, dict):
        return {key: mapped(change, each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(mapped(change, each) for each in value)
    return change(value)


def specs(value: object) -> Iterator[Config]:
    """All specs in a value, each before those within it."""
    for each in leaves(value):
        if isinstance(each, Config):
            yield each
            yield from specs([each.settings, each.layers if isinstance(each, Network) else ()])


def name_in_order(layers: list[Config], stored: list[str]) -> None:
    """Name the layers of a sequential model whose own config has no name, by those of the file."""
    unnamed = [each for each in layers if not each.name]
    unclaimed = [name for name in stored if name not in {each.name for each in layers}]
    for layer, name in zip(unnamed, unclaimed if len(unnamed) == len(unclaimed) else ()):
        layer.name = name


def snake_case(kind: str) -> str:
    """The name under which a ``.keras`` file stores a layer of this class."""
    words = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", re.sub(r"\W+", "", kind))
    return re.sub(r"([a-z])([A-Z])", r"\1_\2", words).lower()
