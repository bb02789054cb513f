"""Run a script as ``python script.py`` would, and write down what it trained and served.

TensorFlow is imported when the script imports it, since scripts set its variables first.
"""

from __future__ import annotations

import contextlib
import json
import os
import runpy
import sys
from typing import Any, Callable

import tfcompat
from tfcompat._common.state import PerThread, state
from tfcompat._platform.named_release import NamedRelease
from tfcompat._platform.patching import Applied, Patches, Span, lasting
from tfcompat._tools import children
from tfcompat._tools.compare.runs import How

_patches = Patches(Span.RECORDING)
#: While one of these is being imported, ``tf.keras`` may be half made.
_WATCHED = ("tensorflow", "tensorflow_core", "keras", "tf_keras", "tfcompat")


def main(folder: str, options: str, script: str, *arguments: str) -> None:
    """Run a script and record it.

    ``options`` holds the fields of a ``How`` in JSON. The results go into ``folder``.
    """
    process, how, forced = os.getpid(), How(**json.loads(options)), None
    recorders: list[Any] = []

    def write(record: dict[str, Any]) -> None:
        with open(os.path.join(folder, children.RESULT), "w") as file:
            json.dump(record, file, allow_nan=False)

    def attach() -> None:
        if recorders:
            recorders[0].watch_each_keras()
            return
        state.of(NamedRelease).is_recorded = not forced
        from tfcompat._tools.compare.recorder.recording import Recorder
        from tfcompat._tools.compare.recorder.reruns import rerun_for

        if forced:
            forced.start_portable_mode()
        recorders.append(Recorder(how.portable, rerun_for(how)))
        write(recorders[0].versions())  # For the case that the script crashes.
        if how.in_scope:
            lasting([tfcompat.strategy_scope()])

    if how.portable:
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
            record["assumed"] += ["scope"] * how.in_scope
            write(record)


class _AfterTensorFlow:
    """Calls ``action`` after the imports that bring TensorFlow, and after each later one of it."""

    def __init__(self, action: Callable[[], None], importing: Callable[[], Applied]) -> None:
        """Those imports run inside ``importing()``."""
        self._action, self._importing = action, importing
        self._is_importing = PerThread(False)
        lasting([_patches.applied(self)])

    @_patches.wrap(
        "builtins:__import__",
        "importlib:import_module",
        reason="Recording starts when the script has imported TensorFlow, and takes in each Keras "
        "that it imports.",
    )
    def _await_tensorflow(
        self, load: Callable[..., Any], name: str, *args: object, **kwargs: object
    ) -> Any:
        if name.partition(".")[0] not in _WATCHED or self._is_importing.get():
            return load(name, *args, **kwargs)
        with self._is_importing.set_to(True):
            with self._importing():
                module = load(name, *args, **kwargs)
            if "tensorflow" in sys.modules:
                self._importing = contextlib.nullcontext
                self._action()
        return module
