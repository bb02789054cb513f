"""Run a script as ``python script.py`` would, and write down what it trained.

TensorFlow is imported when the script imports it, since scripts set its variables first.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib
import json
import os
import random
import runpy
import sys
from typing import Any, Callable

import tfcompat
from tfcompat._tools import children

#: While one of these is being imported, ``tf.keras`` may be half made.
_WATCHED = ("tensorflow", "tensorflow_core", "keras", "tf_keras", "tfcompat")
#: For a script that is run in portable mode, and does not call ``set_deterministic`` itself.
SEED = 0


def main(folder: str, mode: str, script: str, *arguments: str) -> None:
    """``mode`` is ``plain`` or ``portable``. The results go into ``folder``."""
    portable, process = mode == "portable", os.getpid()
    recorders: list[Any] = []

    def attach() -> None:
        from tfcompat._tools.compare.recorder.taps import Recorder

        if portable:
            from tfcompat._backend import seeds

            with seeds.unmoved():  # The script may have seeded NumPy by now.
                tfcompat.set_deterministic(SEED, ops=False)
        recorders.append(Recorder(portable))

    if portable:
        _force_portable()
    _after_tensorflow(attach)
    sys.argv[:] = script, *arguments
    sys.path[0] = os.path.dirname(os.path.realpath(script))
    with children.reporting_failure(folder):
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as leaving:
            if leaving.code not in (None, 0):
                raise
        if recorders and os.getpid() == process:
            with open(os.path.join(folder, children.RESULT), "w") as file:
                json.dump(recorders[0].finish(), file, allow_nan=False)


def _force_portable() -> None:
    original = tfcompat.set_deterministic

    @functools.wraps(original)
    def set_deterministic(*args: Any, **kwargs: Any) -> Any:
        return original(*args, **{**kwargs, "portable": True})

    tfcompat.set_deterministic = set_deterministic
    random.seed(SEED)
    with contextlib.suppress(ImportError):
        importlib.import_module("numpy").random.seed(SEED)


def _after_tensorflow(action: Callable[[], None]) -> None:
    """Call ``action`` once, as soon as the imports that bring TensorFlow have ended."""
    originals = builtins.__import__, importlib.import_module
    under_way: list[str] = []
    waiting = [action]

    def watching(load: Callable[..., Any]) -> Any:
        def watched(name: str, *args: Any, **kwargs: Any) -> Any:
            if not waiting or name.partition(".")[0] not in _WATCHED:
                return load(name, *args, **kwargs)
            under_way.append(name)
            try:
                module = load(name, *args, **kwargs)
            finally:
                under_way.pop()
            if not under_way and "tensorflow" in sys.modules:
                builtins.__import__, importlib.import_module = originals
                waiting.pop()()
            return module

        return watched

    builtins.__import__, importlib.import_module = watching(originals[0]), watching(originals[1])
