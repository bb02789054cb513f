"""Put the parts of the recorder together, for the life of the script."""

from __future__ import annotations

import logging
import platform
import re
import sys
from typing import Any, Callable

import numpy as np

from tfcompat._common.notices import Said
from tfcompat._common.state import state
from tfcompat._devices.strategies import Strategies
from tfcompat._platform import seeds
from tfcompat._platform.named_release import NamedRelease
from tfcompat._platform.patching import Patches, Span, lasting
from tfcompat._platform.tf import has, tf
from tfcompat._steps import events
from tfcompat._tools.compare.differences import LOOP
from tfcompat._tools.compare.recorder import eager, functions, served, sessions
from tfcompat._tools.compare.recorder.journal import Journal, Rerun
from tfcompat._tools.compare.recorder.keras_calls import KerasCalls
from tfcompat._tools.compare.recorder.loops import Loops
from tfcompat._tools.compare.recorder.own_calls import OwnCalls

_patches = Patches(Span.RECORDING)
#: The modules in which any Keras defines its base classes.
_HOMES = re.compile(
    r"(keras|tf_keras|tensorflow\.python\.keras)\.(.+\.)?"
    r"(training(_v1)?|model|(base_)?layer(_v1)?|(base_)?optimizer(_v2)?)$"
)


class Recorder:
    """It starts to record when it is made."""

    def __init__(self, portable: bool, rerun: Rerun | None = None) -> None:
        journal = self._journal = Journal(rerun or Rerun())
        loops = Loops(journal)
        self._eager, self._own = eager.EagerUpdates(journal, loops), OwnCalls(journal)
        self._keras = KerasCalls(journal, portable)
        self._warnings: list[str] = []
        self._watched: set[type] = set()
        self._modules = 0
        events.listeners().append(self._own)
        self._held = lasting(
            [
                _patches.applied(self),
                served.patches.applied(journal.served),
                sessions.patches.applied(sessions.Sessions(journal, loops)),
                functions.patches.applied(functions.Functions(journal, loops)),
                eager.patches.applied(self._eager),
                self._eager.watch_optimizers(tf.compat.v1.train.Optimizer),
                journal.rerun.applied(journal),
            ]
        )
        logging.getLogger("tfcompat").addFilter(self._note_logged)
        self.watch_each_keras()

    def watch_each_keras(self) -> None:
        """Patch the base classes of each Keras that has been imported since the last call."""
        if len(sys.modules) == self._modules:
            return
        self._modules = len(sys.modules)
        watchers = {
            "Model": self._keras.watch_models,
            "Layer": self._journal.rerun.watch_layers,
            **dict.fromkeys(
                ("OptimizerV2", "_BaseOptimizer", "BaseOptimizer"), self._eager.watch_optimizers
            ),
        }
        for name in filter(_HOMES.match, list(sys.modules)):
            for kind, watch in watchers.items():
                cls = vars(sys.modules[name]).get(kind)
                if isinstance(cls, type) and cls not in self._watched:
                    self._watched.add(cls)
                    self._held.enter_context(watch(cls))

    def versions(self) -> dict[str, Any]:
        """The fields of the record that tell what the script runs on."""
        return {
            "versions": {
                "tensorflow": has.tensorflow,
                "keras": has.keras,
                "numpy": np.version.version,
                "python": platform.python_version(),
            },
            "behaves_as": state.of(NamedRelease).line,
        }

    def finish(self) -> dict[str, Any]:
        """All that was recorded."""
        self._close()
        journal, strategies = self._journal, state.of(Strategies).handed_out
        record = {
            **self.versions(),
            "seed": seeds.current(),
            "portable": seeds.is_portable(),
            "replicas": max((int(each.num_replicas_in_sync) for each in strategies), default=None),
            "warnings": [*self._warnings, *sorted(self._keras.warnings)],
            "assumed": sorted(self._keras.assumed),
            "trainings": [each.record for each in journal.trainings if _has_trained(each.record)],
            "served": journal.served.entries,
            "calls": dict(journal.served.counts),
            "exported": journal.served.exported,
        }
        journal.rerun.finish(record)
        return record

    def _note_logged(self, record: logging.LogRecord) -> bool:
        self._note_warning(record.getMessage())
        return True

    def _note_warning(self, message: str) -> None:
        if message.startswith("Not portable") and message not in self._warnings:
            self._warnings.append(message)

    @_patches.wrap(
        "tf.keras.backend.clear_session", reason="The final weights must be read while they exist."
    )
    def _record_before_clearing(
        self, clear: Callable[..., Any], *args: object, **kwargs: object
    ) -> Any:
        # On 1.x the weights go with the session, and on 2.x the script wants its memory back.
        if not self._journal.fitted:
            self._close()
        return clear(*args, **kwargs)

    def _close(self) -> None:
        self._eager.forget()
        self._journal.close()
        self._own.forget()
        # A script that silences its logs keeps the warnings from ``_note_logged``.
        for message in sorted(state.of(Said).messages):
            self._note_warning(message)


def _has_trained(record: dict[str, Any]) -> bool:
    """Loaders make one update with gradients of 0, to have an optimizer build its slots."""
    if record["through"] == LOOP and record["count"] == 1:
        return any(each != record["final"][path] for path, each in record["initial"].items())
    return bool(record["count"])
