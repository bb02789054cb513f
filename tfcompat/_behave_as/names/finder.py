"""Find the modules of the named release among those of the installed one."""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tfcompat._behave_as.importing import Request, alias
from tfcompat._behave_as.names import contrib, lost, removed, table
from tfcompat._behave_as.names.modules import (
    Contents,
    RemovedModuleError,
    RemovedNameError,
    View,
    complete,
)
from tfcompat._behave_as.stages import Stages
from tfcompat._releases.companions import has_standalone_keras

#: What lies below these is code, and not the public API.
_NOT_PUBLIC = re.compile(r"tensorflow\.(_|(python|core|compiler|tools|tsl|dtensor)\b|.*\.python\b)")


class OldNames:
    """The module paths of the named release, with the names in them."""

    def __init__(self, stages: Stages) -> None:
        plan, self._importer = stages.plan, stages.importer
        self._line, self._inner = plan.named.line, plan.keras
        has_old_names = "tensorflow-1-names" in stages.undone or plan.installed.startswith("1.")
        self._version = "v1" if has_old_names else "v2"
        self._moved = table.moved_in(self._line)
        self._sources: dict[str, tuple[str, ...]] = {}
        for module, moved, sources in (
            *removed.moved(stages.undone),
            *lost.moved(),
            *contrib.moved(stages.undone),
        ):
            self._moved.setdefault(module, {}).update(moved)
            self._sources[module] = sources
        self._packages = {
            name[: match.start()] for name in self._moved for match in re.finditer(r"\.", name)
        }
        self._explain = functools.partial(contrib.explanation, stages.undone)
        self._resolve = functools.partial(table.resolve, inner_keras=self._inner)

    def serve(self) -> None:
        """Put away the copies of Keras that are not in use, and answer for their names."""
        for name in [each for each in sys.modules if self._is_other_keras(each)]:
            parent, _, child = name.rpartition(".")
            del sys.modules[name]
            if parent in sys.modules and not self._is_other_keras(parent):
                vars(sys.modules[parent]).pop(child, None)
        self._importer.finders.append(self._find)
        top = self._moved.get("tensorflow", {})
        for version, module in (("v2", "tensorflow"), ("v1", "tensorflow.compat.v1")):
            moved = {**top, **self._moved.get(f"tensorflow.compat.{version}", {})}
            complete(sys.modules[module], self.contents("tensorflow")._replace(moved=moved))
        own_keras = [name for name in sys.modules if self._is_own_keras(name)]
        for name in dict.fromkeys([*self._moved, *own_keras]):
            if self._is_public(name):
                self._complete_public(name)
            elif not self._is_other_keras(name) and not name.startswith(contrib.PACKAGES):
                self._importer.after(name, functools.partial(self._complete, name))

    def contents(self, path: str) -> Contents:
        """What the named release had in a module."""
        within = table.within_keras(path)
        sources = self._sources.get(path) or contrib.sources_of(path)
        if within is not None:
            sources = (f"~{within}::", f"{self._version}.keras.{within}", *sources)
        return Contents(path, self._resolve, self._explain, self._moved.get(path, {}), sources)

    def _is_own_keras(self, name: str) -> bool:
        """Whether the path is in the package of the Keras that runs."""
        return f"{name}.".startswith(re.sub(r"\.src$", "", self._inner) + ".") and (
            table.within_keras(name) is not None
        )

    def _is_other_keras(self, name: str) -> bool:
        if name.partition(".")[0] == "keras" and has_standalone_keras(self._line):
            return False
        if name.startswith("tensorflow.python.layers"):
            return table.within_keras(name) is not None and self._inner.endswith(".src")
        return table.within_keras(name) is not None and not self._is_own_keras(name)

    def _is_public(self, name: str) -> bool:
        is_ours = name.startswith(contrib.PACKAGES)
        return f"{name}.".startswith("tensorflow.") and not (_NOT_PUBLIC.match(name) or is_ours)

    def _complete(self, name: str) -> None:
        if name in self._packages:
            vars(sys.modules[name]).setdefault("__path__", [])
        if not isinstance(sys.modules[name], View):
            complete(sys.modules[name], self.contents(name))

    def _complete_public(self, name: str) -> None:
        """Complete a public module, or hang a new one into its parent."""
        if name == "tensorflow":
            return
        (parent, _, child), module = name.rpartition("."), self._public(name)
        if module is None and (name in self._moved or name in self._packages):
            self._complete_public(parent)
            setattr(self._public(parent), child, View(self.contents(name)))
        elif isinstance(module, ModuleType) and not isinstance(module, View):
            if "__completed__" not in vars(module):
                complete(module, self.contents(name))

    def _public(self, name: str) -> Any:
        """The module that the same path of attributes leads to, if there is one."""
        root = "tensorflow.compat.v1" if self._version == "v1" else "tensorflow"
        names = name.split(".")[1:]
        found: Any = sys.modules["tensorflow" if names[:1] == ["compat"] else root]
        for each in names:
            found = getattr(found, each, None)
            if not isinstance(found, ModuleType):
                return None
            if "Lazy" in type(found).__name__:
                dir(found)  # Only now does it know which module it stands for.
                found = found._load()
        return found

    def _find(self, request: Request) -> ModuleSpec | None:
        name = request.name
        if name.partition(".")[0] not in ("tensorflow", "keras") and name not in self._moved:
            return None
        module = self._module(request)
        if module is not None:
            return alias(name, lambda: module)
        message = self._explain(name)
        if message and request.is_import and not request.installed():
            raise RemovedModuleError(message)
        return None

    def _module(self, request: Request) -> Any:
        name = request.name
        if name.startswith("keras.api") and self._is_other_keras(name):
            rest = name.split(".")[4:]
            public = self._public(".".join(["tensorflow.keras", *rest]))
            return public if name.count(".") > 2 else View(self.contents(name))
        if name == "tensorflow" or (name.startswith("keras") and has_standalone_keras(self._line)):
            return None
        if self._is_public(name):
            return self._public(name)
        if not self._is_other_keras(name) and request.installed():
            return None
        contents = self.contents(name)
        if name in self._moved or name in self._packages:
            return View(contents)
        try:
            if any(isinstance(each, ModuleType) for each in contents.modules()):
                return View(contents)
        except RemovedNameError as error:
            raise RemovedModuleError(str(error)) from None
        parent, _, child = name.rpartition(".")
        with contextlib.suppress(AttributeError):  # A package may have handed on another's module.
            found = self.contents(parent).member(child)
            return found if isinstance(found, ModuleType) else None
        return None


def version_1_names(names: OldNames, tensorflow: ModuleType) -> View:
    """Make the ``tensorflow`` of 1.x, which is ``compat.v1`` with the real package's insides."""
    view = View(names.contents("tensorflow")._replace(sources=("v1.",)))
    kept = ("__file__", "__path__", "__spec__", "__loader__", "__package__", "compat")
    vars(view).update({name: getattr(tensorflow, name) for name in kept})
    vars(view).update(python=importlib.import_module("tensorflow.python"))
    return view
