"""Run single modules of the real ``tf.contrib`` 1.15, where no library has taken them over.

Its packages are never run, since they would import all of it, with its compiled ops.
"""

from __future__ import annotations

import importlib
import importlib.util
from importlib.machinery import ModuleSpec

from tfcompat._behave_as.importing import Request, alias
from tfcompat._behave_as.names.finder import OldNames
from tfcompat._behave_as.names.modules import View
from tfcompat._behave_as.stages import Stages
from tfcompat._releases.companions import CONTRIB_MODULE

_PACKAGE = "tensorflow.contrib."
#: The parts whose modules are plain Python.
_PARTS = (
    *("compiler.jit", "crf.python", "data.python", "framework.python.framework"),
    *("learn.python.learn.datasets", "learn.python.learn.preprocessing", "legacy_seq2seq.python"),
    *("lookup.lookup_ops", "opt.python", "rnn.python", "seq2seq.python", "util.loader"),
)


def serve(stages: Stages, names: OldNames) -> None:
    """Get ready for their import."""

    def find(request: Request) -> ModuleSpec | None:
        within = request.name[len(_PACKAGE) :]
        if not request.name.startswith(_PACKAGE):
            return None
        if any(part.startswith(f"{within}.") for part in _PARTS):
            return alias(request.name, lambda: View(names.contents(request.name)))
        if not within.startswith(_PARTS):
            return None
        path = stages.companions.path_of(CONTRIB_MODULE).joinpath(*within.split("."))
        if path.is_dir():
            return alias(request.name, lambda: View(names.contents(request.name)))
        if not path.with_suffix(".py").exists():
            return None
        _share_todays_cells()
        return importlib.util.spec_from_file_location(request.name, path.with_suffix(".py"))

    stages.importer.finders.insert(0, find)


def _share_todays_cells() -> None:
    """TensorFlow's own module of cells takes them from a stale copy of Keras."""
    cells = importlib.import_module("tensorflow.compat.v1").nn.rnn_cell
    inner = importlib.import_module("tensorflow.python.ops.rnn_cell_impl")
    home = importlib.import_module(cells.RNNCell.__module__)
    for name in (each for each in vars(inner) if each[0].isupper()):
        setattr(inner, name, getattr(cells, name, getattr(home, name, vars(inner)[name])))
