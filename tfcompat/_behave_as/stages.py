"""Carry out a plan. Each part waits for the import of what it changes.

Scripts set variables such as ``CUDA_VISIBLE_DEVICES`` before they import TensorFlow, and many child
processes never import it.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from typing import Callable, Iterator, Mapping

from tfcompat._behave_as.companions import Companions
from tfcompat._behave_as.ground import h5py, numpy, python
from tfcompat._behave_as.importing import Importer, Request, alias
from tfcompat._behave_as.plan import Plan
from tfcompat._platform.packages import Distribution
from tfcompat._platform.patching import Applied, Patches


class Stages:
    """What the parts of ``behave_as`` share: the plan, the importer and the companions."""

    def __init__(
        self,
        plan: Plan,
        packages: Mapping[str, Distribution],
        change_tensorflow: Callable[[Stages], None],
    ) -> None:
        self._change_tensorflow = change_tensorflow
        self.plan, self.undone = plan, plan.undone
        self.importer, self.companions = Importer(), Companions(plan, packages)
        self.companions.require("tf_keras")
        self._held = contextlib.ExitStack()
        self._keras_must_wait = False

    @contextlib.contextmanager
    def begun(self) -> Iterator[None]:
        """Change Python now, and the libraries as they are imported."""
        with self._held:
            atexit.register(self._held.close)  # Left to the teardown, patches would print errors.
            self.hold(self.importer.in_front())
            self.importer.finders += [self._find_keras_early, self.companions.find]
            self.apply(python.patches)
            self.importer.after("numpy", lambda: self.apply(numpy.patches))
            if "numpy-printing" in self.undone:
                self.importer.after("numpy", numpy.print_plain_numbers)
            self.importer.after("h5py", lambda: self.apply(h5py.patches))
            self.importer.around("tensorflow", self._importing_tensorflow)
            yield

    def hold(self, change: Applied) -> None:
        """Keep a change for the rest of the process."""
        self._held.enter_context(change)

    def apply(self, patches: Patches) -> None:
        """Apply those of a group that the plan calls for."""
        self.hold(patches.applied(undone=self.undone))

    def _find_keras_early(self, request: Request) -> ModuleSpec | None:
        """Have TensorFlow imported before any Keras, since only then are the old names there."""
        if request.name not in ("keras", "tf_keras") or not request.is_import:
            return None
        if self._keras_must_wait:
            raise ImportError(f"{request.name} waits until TensorFlow is in graph mode.")
        if "tensorflow" in sys.modules:
            return None
        return alias(request.name, functools.partial(_after_tensorflow, request.name))

    @contextlib.contextmanager
    def _importing_tensorflow(self) -> Iterator[None]:
        uses_tf_keras = self.plan.keras.startswith("tf_keras")
        os.environ["TF_USE_LEGACY_KERAS"] = str(int(uses_tf_keras))
        # Keras chooses between the layers of 1.x and of 2.x as it is imported.
        self._keras_must_wait = "graph-mode" in self.undone
        try:
            yield
        finally:
            self._keras_must_wait = False
        self._change_tensorflow(self)


def _after_tensorflow(name: str) -> object:
    importlib.import_module("tensorflow")
    return importlib.import_module(name)
