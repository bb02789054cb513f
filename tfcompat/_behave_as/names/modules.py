"""Modules whose members are looked up elsewhere when they are asked for."""

from __future__ import annotations

import contextlib
import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from tfcompat._behave_as.companions import NotPreparedError
from tfcompat._common.state import PerThread
from tfcompat._errors import UnsupportedError

#: The targets that this thread is looking up.
_resolving: PerThread[tuple[str, ...]] = PerThread(())


class RemovedNameError(UnsupportedError, AttributeError):
    """A name has no equal in the installed release. ``hasattr`` takes it for missing."""


class RemovedModuleError(UnsupportedError, ImportError):
    """The same, for an import."""


class Contents(NamedTuple):
    """What an old module is made of. All are targets, as ``table.resolve`` takes them."""

    path: str
    resolve: Callable[[str], Any]
    #: Gives the message for a name that is known to be gone.
    explain: Callable[[str], str | None]
    #: These come first.
    moved: Mapping[str, str] = {}
    #: Modules that hold the other names, in order.
    sources: Sequence[str] = ()

    def member(self, name: str) -> Any:
        """Look up one name. As in any package that has imported its parts, it may be a module."""
        if not name.startswith("__") or name in self.moved or name == "__internal__":
            # A release between the old one and the newest may still have it in the old place.
            found = self._found(self.moved[name]) if name in self.moved else None
            if found is not None:
                return found
            for source in filter(None, map(self._found, self.sources)):
                with contextlib.suppress(AttributeError):
                    return _own_member(source, name)
        message = self.explain(f"{self.path}.{name}")
        if message:
            raise RemovedNameError(message)
        raise AttributeError(f"module {self.path!r} has no attribute {name!r}")

    def modules(self) -> list[Any]:
        """Those of the sources that the installed release has."""
        return [each for each in map(self._found, self.sources) if each is not None]

    def names(self) -> list[str]:
        """All that it is known to have."""
        return sorted({*self.moved, *(name for each in self.modules() for name in dir(each))})

    def _found(self, target: str) -> Any:
        """Where Keras has its own package's name, a search may lead back to its start."""
        if target in _resolving.get():
            return None
        try:
            with _resolving.set_to((*_resolving.get(), target)):
                found = self.resolve(target)
            return None if isinstance(found, View) and target.startswith("~") else found
        except NotPreparedError as error:
            raise RemovedNameError(str(error)) from None
        except (AttributeError, ModuleNotFoundError, RemovedModuleError):
            return None


class View(ModuleType):
    """A module of an earlier release. What is set on it is set on the module behind it too."""

    def __init__(self, contents: Contents) -> None:
        super().__init__(contents.path)
        spec = ModuleSpec(contents.path, None, is_package=True)
        vars(self).update(__contents__=contents, __path__=[], __spec__=spec, __replaced__={})

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for each in dir(self) if each[0] != "_" and hasattr(self, each)]
        try:
            return self.__contents__.member(name)
        except AttributeError as error:
            missing = error
        if not name.startswith("_"):
            with contextlib.suppress(ImportError):
                return importlib.import_module(f"{self.__name__}.{name}")
        raise missing

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *self.__contents__.names()})

    def __setattr__(self, name: str, value: object) -> None:
        if isinstance(value, ModuleType):  # The import of a part.
            # A function may have the same name, as keras.layers.add and slim.arg_scope have.
            with contextlib.suppress(AttributeError):
                if not isinstance(self.__contents__.member(name), ModuleType):
                    return
        elif not name.startswith("__"):
            for behind in self.__contents__.modules()[:1]:
                self.__replaced__.setdefault(name, getattr(behind, name, value))
                setattr(behind, name, value)
        vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        """Undo ``__setattr__``, as ``mock.patch`` expects."""
        vars(self).pop(name, None)
        if name in self.__replaced__:
            setattr(self.__contents__.modules()[0], name, self.__replaced__.pop(name))


def _own_member(module: Any, name: str) -> Any:
    """Ask a module, but not what ``complete`` has added to it, which might ask it again."""
    if "__completed__" in vars(module) and name not in vars(module):
        raise AttributeError(name)
    return getattr(module, name)


def complete(module: Any, contents: Contents) -> None:
    """Give a real module the names that it has lost."""
    own = vars(module).get("__getattr__")

    def member(name: str) -> Any:
        if own:
            with contextlib.suppress(AttributeError):
                return own(name)
        try:
            return contents.member(name)
        except AttributeError:
            if f"{contents.path}.{name}" in sys.modules:
                return sys.modules[f"{contents.path}.{name}"]
            raise

    # TensorFlow wraps the modules of compat.v1, and asks the inner one for what it lacks.
    inner = vars(module).get("_tfmw_wrapped_module", module)
    vars(inner).update(__getattr__=member, __completed__=True)
