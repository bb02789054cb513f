"""Find a declared patch's targets, and apply it inside a ``with``."""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib
from typing import Any, Callable, ContextManager, Iterable, Iterator, NamedTuple, Sequence

from tfcompat._errors import UnsupportedError
from tfcompat._platform.capabilities import capabilities, import_tensorflow
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import sites
from tfcompat._platform.patching.catalogue import AnyPatch
from tfcompat._platform.patching.declarations import Classes
from tfcompat._platform.patching.sites import Around

#: A patch, or another change, that holds inside a ``with`` and leaves nothing behind.
Applied = ContextManager[object]


class Target(NamedTuple):
    """One attribute that a patch changes."""

    owner: Any
    name: str


def wrap(patch: AnyPatch, around: Around, on: Sequence[object] = ()) -> Applied:
    """Route the targets' calls through ``around(original, *args, **kwargs)``.

    ``on`` are the owners of the targets that the registry describes in angle brackets. Where the
    patch does not apply, nothing happens.
    """
    return wrap_each(patch, lambda _: around, on)


def add(patch: AnyPatch, member: Callable[..., Any] | property) -> Applied:
    """Give a class the method or the property that the patch adds."""
    function: Any = member.fget if isinstance(member, property) else member
    return wrap_each(patch, lambda _: instead(function), as_property=isinstance(member, property))


def provide(patch: AnyPatch, member: object, on: Sequence[object] = ()) -> Applied:
    """Put ``member`` itself in the targets' places, for all threads. It may be any descriptor."""
    return provide_each(patch, lambda _: member, on)


@contextlib.contextmanager
def provide_each(
    patch: AnyPatch, member_of: Callable[[str], object], on: Sequence[object] = ()
) -> Iterator[None]:
    """Like ``provide``, with a member of its own for each name."""
    with contextlib.ExitStack() as stack:
        for owner, name in targets_of(patch, on):
            if name in vars(owner):
                stack.callback(setattr, owner, name, vars(owner)[name])
            else:
                stack.callback(delattr, owner, name)
            setattr(owner, name, member_of(name))
        yield


def instead(function: Callable[..., Any]) -> Around:
    """For ``wrap``: call this function, and never the original."""
    return lambda _, *args, **kwargs: function(*args, **kwargs)


@contextlib.contextmanager
def wrap_each(
    patch: AnyPatch,
    around_of: Callable[[Target], Around],
    on: Sequence[object] = (),
    as_property: bool = False,
) -> Iterator[None]:
    """Like ``wrap``, with a function of its own for each target."""
    everywhere = patch.value.span.reaches_all_threads
    with all_of(
        sites.routed(
            target.owner,
            target.name,
            patch,
            around_of(target),
            everywhere=everywhere,
            as_property=as_property,
        )
        for target in targets_of(patch, on)
    ):
        yield


@contextlib.contextmanager
def all_of(changes: Iterable[Applied]) -> Iterator[None]:
    """Enter several patches, in order."""
    with contextlib.ExitStack() as stack:
        for change in changes:
            stack.enter_context(change)
        yield


def lasting(changes: Iterable[Applied]) -> contextlib.ExitStack:
    """Enter patches until the result is closed, or the program ends."""
    stack = contextlib.ExitStack()
    stack.enter_context(all_of(changes))
    atexit.register(stack.close)  # Left to the interpreter's teardown, they would print errors.
    stack.callback(atexit.unregister, stack.close)
    return stack


def applies(patch: AnyPatch) -> bool:
    """Whether the installed release needs the patch. One for all releases asks no TensorFlow."""
    return not patch.value.when or patch.value.is_for(capabilities())


def targets_of(patch: AnyPatch, on: Sequence[object] = ()) -> list[Target]:
    """All that the patch changes on this release. It is an error if one is missing."""
    found: dict[tuple[int, str], Target] = {}
    for written in patch.value.targets if applies(patch) else ():
        path, name = _split(written)
        try:
            owners = on if path.startswith("<") else [_resolve(path)]
        except (AttributeError, ImportError) as error:
            raise _missing(patch, written) from error
        for owner in owners or [None]:
            holders = _holders(owner, name, patch.value.classes)
            if not (patch.value.adds or holders):
                raise _missing(patch, written)
            found.update(((id(each), name), Target(each, name)) for each in holders or [owner])
    return list(found.values())


def _split(written: str) -> tuple[str, str]:
    at = max(written.rfind("."), written.rfind(":"))
    return written[:at], written[at + 1 :]


@functools.lru_cache(maxsize=None)
def _resolve(path: str) -> object:
    """``tf.some.Class``, ``some.module:Class`` or ``some.module``."""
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


def _missing(patch: AnyPatch, written: str) -> UnsupportedError:
    has = capabilities()
    return UnsupportedError(
        f"tfcompat's patch {patch.name} needs {written.replace(':', '.')}, which TensorFlow "
        f"{has.tensorflow} with Keras {has.keras} does not have. The patch's reason: "
        f"{patch.value.reason} Upgrade tfcompat, or install versions that it was tested with, as "
        "`tfcompat pin latest` prints them."
    )


def subclasses(base: type) -> list[type]:
    """``base``, and all classes that derive from it."""
    family = [base]
    for cls in family:
        children: list[type] = type.__subclasses__(cls)
        family.extend(child for child in children if child not in family)
    return family
