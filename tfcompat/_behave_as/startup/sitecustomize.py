"""Make a new Python process behave as its parent asked. Python imports this file as it starts.

It may be any Python, with another tfcompat or none, so this copy is imported by its path.
"""

import os
import sys


def _start():  # type: () -> None
    import importlib.machinery
    import importlib.util

    def run(spec):  # type: (importlib.machinery.ModuleSpec | None) -> None
        if spec and spec.loader:
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)

    here = os.path.dirname(os.path.abspath(__file__))
    ours = os.path.join("_behave_as", "startup")
    sys.path[:] = [each for each in sys.path if not os.path.normpath(each).endswith(ours)]
    if os.environ.get("TFCOMPAT_AS"):
        above = os.path.normpath(os.path.join(here, *[os.pardir] * 3))
        run(importlib.machinery.PathFinder.find_spec("tfcompat", [above]))
        importlib.import_module("tfcompat._behave_as.switch").inherit()
    run(importlib.machinery.PathFinder.find_spec("sitecustomize"))  # The one that this file hides.


if sys.version_info >= (3, 7):  # noqa: UP036
    _start()
