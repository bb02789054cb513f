"""Record which attributes a step reads while it is traced, and tell later whether one has changed.

Reads of the user's objects are seen as they happen, whatever function makes them. Keras reads its
own objects too often for that, so there every setting counts.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import enum
import functools
import types
from typing import Any, Callable, NamedTuple

from tfcompat._backend import keras_settings
from tfcompat._backend.libraries import is_library
from tfcompat._backend.patches import Patch, wrap
from tfcompat._common.state import temporarily
from tfcompat._engine.baked_values.fingerprint import (
    IMMUTABLE,
    Fingerprint,
    Identity,
    Path,
    fingerprint,
    function_of,
    members_of,
    unchanged_part,
)

_ABSENT = enum.Enum("_Attribute", "ABSENT").ABSENT  # type: ignore[attr-defined]


class _Read(NamedTuple):
    owner: Callable[[], Any]
    name: str
    path: Path
    #: Gives the value itself, if being the same object is all that it takes to be unchanged.
    same: Callable[[], object]
    required: Fingerprint


class Reads:
    """The attributes that one trace has read, with the values that they had."""

    def __init__(self, reads: list[_Read]) -> None:
        self._reads = reads

    def first_change(self) -> str | None:
        """The name of an attribute that has another value now, as ``Class.name``."""
        for owner_of, name, path, same, required in self._reads:
            owner = owner_of()
            if (
                owner is not None
            ):  # One that is gone was made by the trace, or its holder has changed.
                value = _stored(owner, name)
                if value is not same() and not required.items() <= fingerprint(value, path).items():
                    return f"{type(owner).__name__}.{name}"
        return None

    def tokens(self) -> Fingerprint:
        """All that is required, by its path from the step."""
        return {path: token for read in self._reads for path, token in read.required.items()}


class _Owner(NamedTuple):
    value: Any
    path: Path
    #: Its attributes when the step first reached it.
    attributes: dict[str, Any]
    #: For each attribute that was read, its fingerprint from before the trace.
    before: dict[str, Fingerprint]


class Recorder:
    """Inside its ``with``, it watches the objects given to ``reach``, and all they lead to."""

    def __init__(self) -> None:
        self._owners: dict[int, _Owner] = {}
        self._classes: set[type] = set()
        self._patches = contextlib.ExitStack()
        self._tracing = True
        #: Our own reads are not the step's.
        self._busy = False

    def __enter__(self) -> Recorder:
        return self

    def __exit__(self, *_: object) -> None:
        self._tracing = False
        self._patches.close()

    def reach(self, path: Path, value: Any) -> None:
        """Watch an object that the step can get at."""
        if id(value) in self._owners:
            return
        with temporarily(self, _busy=True):
            is_keras, is_users = keras_settings.has_settings(value), _is_users(value)
            if not (is_keras or is_users):
                return
            owner = self._owners[id(value)] = _Owner(value, path, dict(_attributes(value)), {})
            if is_users and self._tracing and self._sees_reads(value):
                # Python calls these without a read of the instance.
                names = [
                    name
                    for name, member in members_of(type(value)).items()
                    if _is_operator(name, member)
                ]
            else:
                names = [name for name in owner.attributes if is_users and not name.startswith("_")]
            for name in [*names, *keras_settings.names_in(value)]:
                self._note(owner, name)
            self._reach_parts(owner)

    def finish(self) -> Reads:
        """After the ``with``: what was read, and not changed by the trace itself."""
        reads, done = [], 0
        while done < len(self._owners):  # The trace may have made objects, such as layers.
            owners, done = list(self._owners.values())[done:], len(self._owners)
            for owner in owners:
                self._reach_parts(owner)
                target = Identity(owner.value).target
                for name, before in owner.before.items():
                    value, path = _stored(owner.value, name), (*owner.path, name)
                    required = unchanged_part(before, fingerprint(value, path, self.reach))
                    if required:
                        reads.append(
                            _Read(target, name, path, _shortcut(value, required), required)
                        )
        return Reads(reads)

    def _reach_parts(self, owner: _Owner) -> None:
        for part in keras_settings.parts_of(owner.value):
            self.reach((keras_settings.PART, id(part)), part)

    def _sees_reads(self, value: object) -> bool:
        if type(value) is types.ModuleType:  # Python's own classes cannot be changed.
            value.__class__ = _WatchedModule
            self._patches.callback(setattr, value, "__class__", types.ModuleType)
        if type(value) not in self._classes:
            try:
                self._patches.enter_context(
                    wrap(Patch.NOTE_READ_ATTRIBUTES, self._read, on=[type(value)])
                )
            except TypeError:  # It is written in C.
                return False
            self._classes.add(type(value))
        return True

    def _read(self, get: Callable[[object, str], Any], value: object, name: str) -> Any:
        owner = self._owners.get(id(value))
        if not self._busy and (owner is None or name not in owner.before):
            with temporarily(self, _busy=True):
                self.reach(
                    (keras_settings.PART, id(value)), value
                )  # It may have come by a library.
                self._note_read(self._owners.get(id(value)), name)
        return get(value, name)

    def _note_read(self, owner: _Owner | None, name: str) -> None:
        if owner is None:
            return
        if keras_settings.tracks_attributes(owner.value):
            if keras_settings.may_be_users(name, owner.attributes.get(name)):
                self._note(owner, name)
        elif name == "__dict__":
            for each in owner.attributes:
                self._note(owner, each)
        else:
            self._note(owner, name)

    def _note(self, owner: _Owner, name: str) -> None:
        is_special = name.startswith("__") and not _is_operator(name, _stored(owner.value, name))
        if name not in owner.before and not is_special:
            was_set = name not in owner.attributes and name in _attributes(owner.value)
            value = _ABSENT if was_set else owner.attributes.get(name, _stored(owner.value, name))
            owner.before[name] = {}
            owner.before[name] = fingerprint(value, (*owner.path, name), self.reach)


class _WatchedModule(types.ModuleType):
    """A module of the user's, while its reads are recorded."""


def _shortcut(value: object, required: Fingerprint) -> Callable[[], object]:
    """It spares most reads their fingerprint on each call."""
    token, *others = required.values()
    if isinstance(token, Identity) and not others and token.target() is value:
        return functools.partial(_alive, token)
    items = value if type(value) is tuple else (value,)
    return (lambda: value) if all(isinstance(item, IMMUTABLE) for item in items) else object


def _alive(token: Identity) -> object:
    """``None`` would be taken for a value."""
    value = token.target()
    return object() if value is None else value


def _is_users(value: object) -> bool:
    if isinstance(value, (types.ModuleType, argparse.Namespace, collections.UserDict)):
        return True
    return not all(is_library(cls.__module__) for cls in type(value).__mro__)


def _is_operator(name: str, member: object) -> bool:
    is_dunder = name.startswith("__") and name not in ("__init__", "__new__", "__getattribute__")
    return is_dunder and isinstance(member, types.FunctionType)


def _attributes(value: object) -> dict[str, Any]:
    return getattr(value, "__dict__", {})


def _stored(owner: object, name: str) -> Any:
    """What stands behind an attribute. No code of the user's is run."""
    value = _attributes(owner).get(name, _ABSENT)
    if value is not _ABSENT:
        return value
    for cls in type(owner).__mro__:
        if name in vars(cls):
            member = vars(cls)[name]
            if isinstance(member, types.MemberDescriptorType):  # A slot.
                return getattr(owner, name, _ABSENT)
            return _ABSENT if is_library(cls.__module__) else function_of(member)
    return _ABSENT
