"""What Python's reads and writes come down to: attributes, items, lengths and iteration.

Each method gets the values that an instruction is about to work on, and returns what stands for
its result.
"""

from __future__ import annotations

import types
from typing import Any, Callable, NamedTuple

import numpy as np

from tfcompat._model_state import keras_settings, reach
from tfcompat._platform.libraries import Origin, origin_of
from tfcompat._platform.tf import is_tensor
from tfcompat._steps.guards import probes
from tfcompat._steps.guards.ledger import UNKNOWN, ReadLedger, Shadow, View
from tfcompat._steps.guards.probes import ABSENT, Lookup, is_scalar, member

#: The attributes of an array that say nothing of its values.
_FORM = ("shape", "ndim", "size", "dtype", "itemsize", "nbytes")
_BINDING = (
    *(types.FunctionType, staticmethod, classmethod, types.MethodDescriptorType),
    *(types.WrapperDescriptorType, types.ClassMethodDescriptorType),
)


class Awaited(NamedTuple):
    """Stands for a result that watched code is about to return."""

    #: Picks it from all that watched code has returned by then. By default it is the last.
    pick: Callable[[list[Any]], Any] | None = None


def is_known(value: object) -> bool:
    """Whether we have the value itself."""
    return type(value) not in (Shadow, View)


def is_key(value: object) -> bool:
    """Whether a read with this key or argument can be repeated."""
    if type(value) is slice:
        value = value.start, value.stop, value.step
    if type(value) is tuple:
        return all(map(is_key, value))
    return is_scalar(value) and is_known(value)


def is_collection(value: object) -> bool:
    """Whether this is a list, a dict or the like, or of a subclass of one."""
    return issubclass(type(value), reach.COLLECTIONS) and is_known(value)


class Accesses:
    """Notes them in a ledger."""

    def __init__(self, ledger: ReadLedger) -> None:
        self.ledger, self._is_watched = ledger, ledger.watched.function
        #: The items of opened collections that have items themselves, by length and ``id``.
        self._items: dict[int, dict[int, object]] = {}

    def used(self, *values: object) -> Any:
        """For an operation that may read all of its values."""
        self.ledger.use(*values)
        return UNKNOWN

    def attribute(self, owner: object, name: str, optional: bool = False) -> Any:
        """``owner.name``, or ``ABSENT``. The step does without one that is ``optional``."""
        cls = type(owner)
        if is_tensor(owner):
            return UNKNOWN
        if not is_known(owner):
            self.ledger.note_stray(name, optional)
            return self.used(owner)
        if cls is super:
            return self._inherited(owner, name)
        if _is_frameworks_module(owner):
            return vars(owner)[name] if name in vars(owner) else getattr(owner, name, ABSENT)
        self.ledger.looked_into(owner)
        if issubclass(cls, np.ndarray):
            return self._looked_up(owner, getattr, name) if name in _FORM else self.used(owner)
        intercept = member(cls, "__getattribute__")
        if self._is_watched(intercept):
            return Awaited()
        if type(intercept) is types.FunctionType and not keras_settings.is_frameworks(owner):
            return self._looked_up(owner, getattr, name)
        found = self.stored_attribute(owner, name)
        if found is not ABSENT:
            return found
        missing = member(cls, "__getattr__")
        if issubclass(cls, types.ModuleType):
            missing = vars(owner).get("__getattr__", missing)
        if self._is_watched(missing):
            return Awaited()
        if keras_settings.is_frameworks(owner):
            return self.used(owner)
        return self._looked_up(owner, getattr, name)

    def stored_attribute(self, owner: Any, name: str) -> Any:
        """What ``object.__getattribute__`` gives."""
        cls = type(owner)
        found, stored = member(cls, name), self.ledger.read(owner, probes.attribute, name)
        is_in_charge = hasattr(type(found), "__set__") and hasattr(type(found), "__get__")
        if type(found) is types.MemberDescriptorType:
            return stored
        if not is_in_charge and issubclass(cls, type) and member(owner, name) is not ABSENT:
            return self._of_class(owner, member(owner, name))
        if not is_in_charge and name in reach.own_dict(owner):
            return stored
        return self._bound(owner, found, name)

    def _inherited(self, parent: Any, name: str) -> Any:
        bases = parent.__self_class__.__mro__
        for base in bases[bases.index(parent.__thisclass__) + 1 :]:
            if name in vars(base):
                self.ledger.read(base, probes.attribute, name)
                found, owner = vars(base)[name], parent.__self__
                is_class = owner is parent.__self_class__
                return self._of_class(owner, found) if is_class else self._bound(owner, found, name)
        return ABSENT

    def _of_class(self, owner: type, found: Any) -> Any:
        """What a member of a class gives, when it is read from the class."""
        if type(found) in _BINDING:
            return found.__get__(None, owner)
        getter = member(type(found), "__get__")
        if getter is ABSENT or type(found) is property:
            return found
        return Awaited() if self._is_watched(getter) else self.used(found)

    def _bound(self, owner: Any, found: Any, name: str) -> Any:
        """What a member of a class gives, when it is read from one of its objects."""
        kind = type(found)
        if kind in _BINDING:
            return found.__get__(owner, type(owner))
        if not hasattr(kind, "__get__"):
            return keras_settings.unwrapped(found)
        getter = getattr(found, "func" if kind.__name__ == "cached_property" else "fget", None)
        if self._is_watched(getter) or self._is_watched(member(kind, "__get__")):
            return Awaited()
        if hasattr(kind, "python_function"):  # A tf.function, whose own reads are watched.
            return UNKNOWN
        if kind is types.GetSetDescriptorType and name in ("__dict__", "__class__"):
            return self._looked_up(owner, getattr, name)
        if not keras_settings.is_frameworks(owner):
            return self._looked_up(owner, getattr, name)
        behind = reach.own_dict(owner).get(f"_{name}", ())  # Such a property may make ops.
        if is_scalar(behind) or keras_settings.has_settings(behind):
            self.ledger.use(self.ledger.read(owner, probes.attribute, f"_{name}"))
        return self.used(owner)

    def _looked_up(self, owner: object, function: Callable[..., Any], *args: object) -> Any:
        return self.ledger.look_up(owner, Lookup(function, args))

    def set_attribute(self, owner: object, name: str, value: object) -> None:
        """``owner.name = value``, or ``del owner.name``."""
        if not is_known(owner) or is_tensor(owner):
            self.ledger.use(owner)
            return
        if keras_settings.has_settings(owner):  # Its setters change other attributes too.
            self.ledger.use(owner)
        self.ledger.write(owner, probes.attribute, name, value)

    def special(self, owner: Any, name: str, *args: Any, method: Any = None) -> Any:
        """A read by an operator, such as ``__getitem__``, ``__len__`` or ``__contains__``."""
        method = member(type(owner), name) if method is None else method
        if self._is_watched(method):
            self.ledger.read(owner, probes.attribute, name)
            return Awaited()
        is_closed = is_scalar(owner) or not is_known(owner) or keras_settings.is_frameworks(owner)
        if method is ABSENT or is_closed or not is_key(args):
            return self.used(owner, *args)
        self.ledger.looked_into(owner)
        if method is dict.__getitem__:
            found = self.ledger.read(owner, probes.item, *args)
            has_default = found is ABSENT and member(type(owner), "__missing__") is not ABSENT
            return self.used(owner) if has_default else found
        return self._looked_up(owner, method, *args)

    def set_item(self, owner: object, key: object, value: object, method: object = None) -> None:
        """``owner[key] = value``, or ``del owner[key]``."""
        if self._is_watched(method or member(type(owner), "__setitem__")):
            return
        if issubclass(type(owner), dict) and is_key(key):
            self.ledger.write(owner, probes.item, key, value)
        elif is_collection(owner):
            self.ledger.change(owner, key, value)
        elif not issubclass(type(owner), np.ndarray) and is_key(key) and is_scalar(value):
            self._set_elsewhere(owner, key)
        else:
            self.ledger.use(owner, key, value)

    def _set_elsewhere(self, owner: object, key: object) -> None:
        getter = member(type(owner), "__getitem__")
        if is_known(owner) and getter is not ABSENT and not keras_settings.is_frameworks(owner):
            self.ledger.write(owner, probes.looked_up, Lookup(getter, (key,)))

    def truth(self, value: object) -> Any:
        """``bool(value)``."""
        methods = [member(type(value), name) for name in ("__bool__", "__len__")]
        method = next((each for each in methods if each is not ABSENT), None)
        if method is None or is_scalar(value) or not is_known(value) or self._is_watched(method):
            return UNKNOWN
        if keras_settings.is_frameworks(value):
            return self.used(value)
        self._looked_up(value, bool)
        return UNKNOWN

    def compare_identities(self, *values: object) -> Any:
        """``one is other``. Whether a value is ``None`` shows in its class."""
        if all(is_known(each) and not is_scalar(each) for each in values):
            for each in values:
                self.ledger.read(each, probes.identity)
        return UNKNOWN

    def iterate(self, value: object, method: object = None) -> Any:
        """``iter(value)``. What the step then reads of each item is seen when it happens."""
        if type(value) is View or self._is_watched(method or member(type(value), "__iter__")):
            return View([value]) if type(value) is View else UNKNOWN
        if not is_collection(value):
            return self.used(value)
        if issubclass(type(value), reach.MAPPINGS):
            return View(self.ledger.read(value, probes.keys))
        return self.open(value)

    def open(self, collection: object) -> Any:
        """Take all items of a collection, and of a dict with their keys."""
        if not is_collection(collection):
            return collection if type(collection) is View else self.used(collection)
        parts = self.ledger.read(collection, probes.contents)
        may_be_unpacked = reach.by_class(lambda cls: issubclass(cls, (list, tuple, np.ndarray)))
        for part in filter(may_be_unpacked, map(keras_settings.unwrapped, parts)):
            self._items.setdefault(_length(part), {})[id(part)] = part
        return View([collection])

    def items(self, value: object) -> list[Any] | None:
        """What ``*value`` or an unpacking assignment takes, if that is known."""
        is_plain = member(type(value), "__iter__") in (tuple.__iter__, list.__iter__)
        if not (is_plain and is_known(value)):
            return None
        self.ledger.read(value, probes.contents)
        return list(map(keras_settings.unwrapped, reach.held(value)[1][: _length(value)]))

    def unpack(self, value: object, count: int | None) -> list[Any] | None:
        """``a, b = value``, or ``a, *b = value`` without a count. Gives the items, if known."""
        items = self.items(value) if count is not None else None
        if items is None:
            self.iterate(value)
        for length in list(self._items) if not is_known(value) else ():
            if count in (length, None):  # It may be any item of that length that a loop has met.
                for item in self._items.pop(length).values():
                    self.iterate(item)
        return items if items is not None and len(items) == count else None


def _length(value: Any) -> int:
    if issubclass(type(value), np.ndarray):
        return len(value) if value.ndim else 0
    return (tuple if issubclass(type(value), tuple) else list).__len__(value)


def _is_frameworks_module(value: object) -> bool:
    is_module = issubclass(type(value), types.ModuleType)
    name = reach.own_dict(value).get("__name__") if is_module else None
    return is_module and (name == "autograph" or origin_of(name) is Origin.FRAMEWORK)
