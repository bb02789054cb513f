"""Find the attributes that a patch names."""

from __future__ import annotations

import enum
import functools
import importlib
import itertools
import re
from typing import Any, NamedTuple, Sequence

from tfcompat._platform.capabilities import import_tensorflow
from tfcompat._platform.libraries import is_library


class Target(NamedTuple):
    """One attribute that a patch changes."""

    owner: Any
    name: str


class Classes(enum.Enum):
    """Which classes a patch changes, starting from the one that its target names."""

    NAMED = ""
    DEFINING_BASE = "on the base class that defines it"
    LIBRARY_SUBCLASSES = "with the overrides in TensorFlow and Keras"
    ALL_SUBCLASSES = "with all overrides"


def expanded(written: str) -> list[str]:
    """Spell out braces as a shell does: ``a.{b,c}`` gives ``a.b`` and ``a.c``."""
    parts = (part.split(",") for part in re.split("[{}]", written))
    return list(map("".join, itertools.product(*parts))) if "{" in written else [written]


def find(
    written: str, owners: Sequence[object], classes: Classes, must_exist: bool
) -> list[Target] | None:
    """Find all that one target stands for, or ``None`` if this release lacks some of it.

    ``owners`` stand for a description in angle brackets.
    """
    at = max(written.rfind("."), written.rfind(":"))
    path, name, found = written[:at], written[at + 1 :], []
    try:
        owners = owners if path.startswith("<") else [_resolve(path)]
    except (AttributeError, ImportError):
        return None
    for owner in owners or [None]:
        is_open = classes is Classes.NAMED and not must_exist  # Asking might cause a warning.
        holders = [owner] if is_open else _holders(owner, name, classes)
        if must_exist and not holders:
            return None
        found += [Target(each, name) for each in holders or [owner]]
    return found


@functools.lru_cache(maxsize=None)
def _resolve(path: str) -> object:
    """Look up ``tf.some.Class``, ``some.module:Class`` or ``some.module``."""
    if path.startswith("tf."):
        return functools.reduce(getattr, path.split(".")[1:], import_tensorflow())
    module, _, inner = path.partition(":")
    return functools.reduce(
        getattr, filter(None, inner.split(".")), importlib.import_module(module)
    )


def _holders(owner: object, name: str, classes: Classes) -> list[Any]:
    if classes is Classes.NAMED:
        return [owner] if hasattr(owner, name) else []
    if classes is Classes.DEFINING_BASE:
        return [cls for cls in getattr(owner, "__mro__", ()) if name in vars(cls)][:1]
    family = subclasses(owner) if isinstance(owner, type) else []
    if classes is Classes.LIBRARY_SUBCLASSES:
        family = [cls for cls in family if is_library(cls.__module__)]
    return [cls for cls in family if name in vars(cls)]


def subclasses(base: type) -> list[type]:
    """List ``base``, and all classes that derive from it."""
    family = [base]
    for cls in family:
        children: list[type] = type.__subclasses__(cls)
        family.extend(child for child in children if child not in family)
    return family
