"""Import the packages of an earlier time from the cache, where none that serves is installed."""

from __future__ import annotations

import importlib.util
import os
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Mapping

from tfcompat._behave_as.importing import Request
from tfcompat._behave_as.plan import Plan
from tfcompat._errors import UnsupportedError
from tfcompat._platform.packages import Distribution
from tfcompat._platform.versions import satisfies
from tfcompat._releases.companions import Companion, has_standalone_keras


class NotPreparedError(UnsupportedError, ModuleNotFoundError):
    """A package is neither installed nor in the cache. Code that can do without it goes on."""


def is_installed(companion: Companion, packages: Mapping[str, Distribution]) -> bool:
    """Whether a version that serves is among these packages."""
    found = packages.get(companion.distribution)
    return found is not None and (
        not companion.serving or satisfies(found.version, companion.serving)
    )


class Companions:
    """Finds the companions of one plan."""

    def __init__(self, plan: Plan, packages: Mapping[str, Distribution]) -> None:
        self._plan, self._packages = plan, packages
        self._by_module = {name: each for each in plan.companions for name in each.modules}
        self._imported = set(self._by_module)
        if not has_standalone_keras(plan.named.line) or plan.keras.startswith("keras"):
            self._imported.remove("keras")
        if "python-modules" not in plan.undone:
            self._imported -= {"distutils", "imp"}

    def find(self, request: Request) -> ModuleSpec | None:
        """Find the top of a package."""
        if request.name not in self._imported:
            return None
        try:
            return self._spec(request)
        except NotPreparedError:
            if request.is_import:
                raise
            return None

    def require(self, module: str) -> None:
        """Raise an error now if a module is a companion's, and cannot be had."""
        if module in self._by_module:
            self._spec(Request(module, None, is_import=True))

    def path_of(self, module: str) -> Path:
        """The folder of a package, for code that runs one of its files under another name."""
        return Path(str(self._spec(Request(module, None, is_import=True)).origin)).parent

    def _spec(self, request: Request) -> ModuleSpec:
        companion, installed = self._by_module[request.name], request.installed()
        if (
            installed
            and installed.loader
            and installed.origin
            and self._serves(companion, installed)
        ):
            return installed
        path = companion.folder / companion.modules[request.name]
        spec = importlib.util.spec_from_file_location(
            request.name, path / "__init__.py" if path.is_dir() else path
        )
        if spec and path.exists():
            return spec
        if installed and installed.loader and not companion.serving:
            return installed
        line = self._plan.named.line
        error = NotPreparedError(
            f"No module named {request.name!r} that fits TensorFlow {line} is installed or cached. "
            f"Fetch {companion.requirement} with: tfcompat prepare {line}"
        )
        error.name = request.name
        raise error

    def _serves(self, companion: Companion, spec: ModuleSpec) -> bool:
        """A module that is not the installed distribution's is the project's own."""
        found = self._packages.get(companion.distribution)
        if found is None or is_installed(companion, self._packages):
            return True
        return not str(spec.origin).startswith(os.path.dirname(found.folder) + os.sep)
