"""Run a script as ``python script.py`` would, and write down what it trained.

TensorFlow is imported when the script imports it, since scripts set its variables first.
"""

from __future__ import annotations

import contextlib
import json
import os
import runpy
import sys
from typing import Any, Callable

from tfcompat._common.state import state
from tfcompat._platform.named_release import NamedRelease
from tfcompat._platform.patching import Applied, Patches, Span, lasting
from tfcompat._tools import children

_patches = Patches(Span.RECORDING)
#: While one of these is being imported, ``tf.keras`` may be half made.
_WATCHED = ("tensorflow", "tensorflow_core", "keras", "tf_keras", "tfcompat")


def main(folder: str, mode: str, script: str, *arguments: str) -> None:
    """Run a script and record it.

    ``mode`` is ``plain`` or ``portable``. The results go into ``folder``.
    """
    process, forced = os.getpid(), None
    recorders: list[Any] = []

    def attach() -> None:
        state.of(NamedRelease).is_recorded = not forced
        from tfcompat._tools.compare.recorder.taps import Recorder

        if forced:
            forced.start_portable_mode()
        recorders.append(Recorder(portable=bool(forced)))

    if mode == "portable":
        with contextlib.suppress(ImportError):  # Without NumPy, the script's own import will fail.
            from tfcompat._tools.compare.recorder.forced_seed import ForcedSeed

            forced = ForcedSeed()
            lasting([forced.applied()])
    _AfterTensorFlow(attach, forced.importing if forced else contextlib.nullcontext)
    sys.argv[:] = script, *arguments
    sys.path[0] = os.path.dirname(os.path.realpath(script))
    with children.reporting_failure(folder):
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as leaving:
            if leaving.code not in (None, 0):
                raise
        if recorders and os.getpid() == process:
            record = recorders[0].finish()
            record["assumed"] += forced.assumed() if forced else []
            with open(os.path.join(folder, children.RESULT), "w") as file:
                json.dump(record, file, allow_nan=False)


class _AfterTensorFlow:
    """Calls ``action`` once, as soon as the imports that bring TensorFlow have ended."""

    def __init__(self, action: Callable[[], None], importing: Callable[[], Applied]) -> None:
        """Those imports run inside ``importing()``."""
        self._action, self._importing, self._depth = action, importing, 0
        self._watching = lasting([_patches.applied(self)])

    @_patches.wrap(
        "builtins:__import__",
        "importlib:import_module",
        reason="Recording starts when the script has imported TensorFlow, and this patch ends "
        "there.",
    )
    def _await_tensorflow(
        self, load: Callable[..., Any], name: str, *args: object, **kwargs: object
    ) -> Any:
        if name.partition(".")[0] not in _WATCHED:
            return load(name, *args, **kwargs)
        self._depth += 1
        try:
            with self._importing() if self._depth == 1 else contextlib.nullcontext():
                module = load(name, *args, **kwargs)
        finally:
            self._depth -= 1
        if not self._depth and "tensorflow" in sys.modules:
            self._watching.close()
            self._action()
        return module
