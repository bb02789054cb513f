"""Put one router in the place of a patched attribute, however many patches and threads use it.

The first patch on an attribute installs the router, and the last one to end removes it, so they
may end in any order. A call goes through the patches that reach its thread: those of a
higher order first, and of equal ones the latest.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from typing import Any, Callable, Iterator, NamedTuple

from tfcompat._common.state import Part, PerThread, state
from tfcompat._platform.autograph import unconverted

#: Is called as ``around(original, *args, **kwargs)``. For a property, the original is its getter.
Around = Callable[..., Any]
_ABSENT: Any = object()
#: Stands for the thread. The threads of its replicas inherit it.
_thread_mark: PerThread[object] = PerThread(None)


class Route(NamedTuple):
    """The way of an attribute's calls through one patch."""

    patch: object
    around: Around
    order: int = 0
    #: If not, it takes the calls of the thread that applies it.
    everywhere: bool = False


class _Handler(NamedTuple):
    route: Route
    #: The mark of the thread that it reaches; ``None`` for all.
    thread: object


class _Site:
    """One attribute of one class, module or object."""

    def __init__(self, owner: object, name: str) -> None:
        self.owner, self.name = owner, name
        self.handlers: tuple[_Handler, ...] = ()
        # 1.x wraps its public modules in proxies, whose own dict is not the module's.
        is_module = isinstance(owner, types.ModuleType)
        self._own = getattr(owner, name, _ABSENT) if is_module else vars(owner).get(name, _ABSENT)

    def install(self, as_property: bool) -> None:
        """Put the router in place.

        ``as_property`` says what an attribute is that the owner does not have.
        """
        original = self._original()

        @unconverted
        def router(*args: object, **kwargs: object) -> Any:
            return self._chain()(*args, **kwargs)

        value: Any = router
        if original is _ABSENT:
            value = (_AddedProperty if as_property else _AddedMethod)(self, router)
        elif isinstance(original, property):
            value = original.getter(router)
        else:
            functools.update_wrapper(router, original)
            # Keras reads signatures in a way that does not follow ``wraps``.
            with contextlib.suppress(TypeError, ValueError):
                value.__signature__ = inspect.signature(original)
        setattr(self.owner, self.name, value)

    def remove(self) -> None:
        if self._own is _ABSENT:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, self._own)

    def reaching(self) -> list[Around]:
        """For this thread. A patch that several threads hold for the whole process counts once."""
        mark, found = _thread_mark.get(), {}
        for at, (route, thread) in enumerate(self.handlers):
            if thread is None or thread is mark:
                found[route.patch if thread is None else at] = route.around
        return list(found.values())

    def _original(self) -> Any:
        """What is inherited is looked up each time, since patches on the bases come and go."""
        owner = self.owner
        if self._own is not _ABSENT or isinstance(owner, types.ModuleType):
            return self._own
        if isinstance(owner, type):
            return getattr(super(owner, owner), self.name, _ABSENT)
        method = getattr(type(owner), self.name, _ABSENT)
        return method if method is _ABSENT else method.__get__(owner)

    def _chain(self) -> Callable[..., Any]:
        function = self._original()
        function = function.fget if isinstance(function, property) else function
        for around in self.reaching():
            inner, function = function, functools.partial(around, function)
            vars(function)["__wrapped__"] = inner  # So that it has the original's signature.
        return function


class _AddedMethod:
    """A method that exists only for the threads that a patch reaches."""

    def __init__(self, site: _Site, router: Callable[..., Any]) -> None:
        self._site, self._router = site, router

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if not self._site.reaching():
            raise AttributeError(self._site.name)
        return self._router if instance is None else types.MethodType(self._router, instance)


class _AddedProperty(_AddedMethod):
    """For the other threads, and for writing, it is an ordinary attribute."""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return property(super().__get__(None))
        if not self._site.reaching() and self._site.name in vars(instance):
            return vars(instance)[self._site.name]
        return super().__get__(instance)()

    def __set__(self, instance: object, value: object) -> None:
        vars(instance)[self._site.name] = value

    def __delete__(self, instance: object) -> None:
        if vars(instance).pop(self._site.name, _ABSENT) is _ABSENT:
            raise AttributeError(self._site.name)


class _Sites(Part):
    outlives_reset = True  # Each patch is ended by whoever holds it.

    def __init__(self) -> None:
        self.by_place: dict[tuple[int, str], _Site] = {}


@contextlib.contextmanager
def routed(owner: object, name: str, route: Route, as_property: bool = False) -> Iterator[None]:
    """Send the attribute's calls along the route, inside a ``with``."""
    if _thread_mark.get() is None:
        _thread_mark.set(object())
    handler = _Handler(route, None if route.everywhere else _thread_mark.get())
    sites, place = state.of(_Sites).by_place, (id(owner), name)
    with state.lock:
        site = sites.get(place)
        if site is None:
            site = _Site(owner, name)
            site.install(as_property)
            sites[place] = site
        site.handlers = tuple(sorted((*site.handlers, handler), key=lambda each: each.route.order))
    try:
        yield
    finally:
        with state.lock:
            site.handlers = tuple(each for each in site.handlers if each is not handler)
            if not site.handlers:
                sites.pop(place).remove()


def patched_names() -> list[str]:
    """The names of all attributes that are patched now."""
    return [name for _, name in state.of(_Sites).by_place]
