"""Gather what a checkpoint holds."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfcompat._checkpoints import (
    archive,
    divergence,
    entries,
    settings,
    storage,
    streams,
    vocabularies,
)
from tfcompat._checkpoints.archive import Contents
from tfcompat._checkpoints.extras import Extras
from tfcompat._errors import CheckpointError, InputError, UnsupportedError
from tfcompat._model_state.optimizer_state import OptimizerState
from tfcompat._model_state.vocabularies import holder_of
from tfcompat._platform.generations import framework
from tfcompat._platform.protocols import Model, Variable
from tfcompat._platform.tf import has, tf
from tfcompat._training.models import memory_of


def save(named: dict[str, Any], path: str) -> None:
    """Write these entries, unless they have diverged and would replace a file."""
    contents = gather(named)
    diverged = divergence.first_in(contents)
    if diverged and storage.exists(path):
        raise CheckpointError(
            f"The checkpoint {path} stays as it was, because {diverged} is NaN or infinite. Load "
            "it to go back, or save under a new name to keep this state too."
        )
    archive.write(path, contents)


def gather(named: dict[str, Any]) -> Contents:
    """The manifest and the arrays of these entries."""
    with entries.scope_of(named):
        return _Gathering(named).contents()


class _Gathering:
    def __init__(self, named: dict[str, Any]) -> None:
        self._named = named
        self._arrays: dict[str, np.ndarray] = {}
        #: By ``id``, each variable with the name of its array. One that is shared is stored once.
        self._variables: dict[int, tuple[str, Any]] = {}
        self._weights: dict[str, Any] = {}
        self._version = archive.USUAL_VERSION

    def contents(self) -> Contents:
        described = {name: self._entry(name, value) for name, value in self._named.items()}
        self._weights = dict(self._variables.values())
        for name, value in self._named.items():
            states = entries.optimizers_of(value).items()
            described[name]["optimizers"] = {
                place: self._optimizer(f"{name}/{place}".rstrip("/"), state)
                for place, state in states
            }
        names, variables = zip(*self._variables.values()) if self._variables else ((), ())
        for name, value in zip(names, framework.values(list(variables))):
            self._arrays[name] = _storable(name, np.asarray(value))
        manifest = {"version": self._version, "tensorflow": has.tensorflow, "entries": described}
        return Contents({**manifest, "random": streams.save(self._arrays)}, self._arrays)

    def _array(self, name: str) -> str:
        """A name that is free, and that any unzip program can make a file of."""
        safe = "".join(c if c.isalnum() or c in "/_-" else "_" for c in name)
        return f"{len(self._variables) + len(self._arrays)}/{safe}"

    def _variable(self, name: str, variable: Variable) -> str:
        return self._variables.setdefault(id(variable), (self._array(name), variable))[0]

    def _entry(self, name: str, value: Any) -> dict[str, Any]:
        entry: dict[str, Any] = {"kind": entries.kind_of(value)}
        if entry["kind"] == "number":
            entry["array"] = self._array(name)
            self._arrays[entry["array"]] = np.asarray(value)
        if entry["kind"] == "model":
            entry.update(self._progress(name, value))
            entry["vocabularies"] = vocabularies.save(value, Contents({}, self._arrays))
        entry["frozen"] = entries.frozen_paths(value)
        entry["weights"] = {
            path: {"layer": layer, "array": self._variable(f"{name}/{path}", variable)}
            for path, layer, variable in entries.weights_of(value)
        }
        return entry

    def _progress(self, name: str, model: Model) -> dict[str, Any]:
        if not (model.built or entries.weights_of(model) or holder_of(model)):
            raise InputError(
                f"{name!r} has no weights yet, so there is nothing to save. Call it, or train it."
            )
        draws = [layer.position() for layer in entries.augmentations_of(model)]
        if not isinstance(model, tf.keras.Model):
            return {"augmentations": draws}
        memory = memory_of(model)
        if memory.checkpoint_obstacle:
            raise UnsupportedError(memory.checkpoint_obstacle)
        framework.synchronise(model)
        progress = {"epochs": memory.epochs, "steps": memory.steps, "inputs": memory.inputs}
        return {**progress, "augmentations": draws}

    def _optimizer(
        self, name: str, state: OptimizerState, outer: tuple[OptimizerState, ...] = ()
    ) -> dict[str, Any]:
        met = {
            array: state.slots(self._weights[array])
            for array in state.storage.in_order(self._weights)
        }
        slots = {
            array: {k: self._variable(f"{name}/{k}", v) for k, v in sorted(each.items())}
            for array, each in met.items()
            if each is not None
        }
        if len(slots) < state.storage.count():
            raise InputError(
                f"The optimizer {name!r} trains weights that are not in this checkpoint. Put "
                "their models in the dict too."
            )
        scalars = {k: self._variable(f"{name}/{k}", v) for k, v in sorted(state.scalars().items())}
        asked = settings.observe(state).described()
        described = {"class": state.kind, "scalars": scalars, "slots": slots, "settings": asked}
        return {**described, **self._extras(name, state, list(slots), outer)}

    def _extras(
        self, name: str, state: OptimizerState, met: list[str], outer: tuple[OptimizerState, ...]
    ) -> dict[str, Any]:
        extras = Extras(state, self._weights, outer)
        if extras.unordered:
            raise UnsupportedError(
                f"The optimizer {name!r} keeps variables in the set {extras.unordered}, so they "
                "could not be told apart when they are loaded. Keep them in a list or a dict."
            )
        if not (extras.variables or extras.optimizers):
            return {}
        self._version = archive.VERSION
        variables = [
            {"path": path, "place": place, "array": self._variable(f"{name}/{path}", variable)}
            for path, place, variable in extras.variables
        ]
        inner = []
        for path, place, optimizer in extras.optimizers:
            within = OptimizerState(optimizer)
            described = self._optimizer(f"{name}/{path}", within, (*outer, state))
            inner.append({"path": path, "place": place, **described})
        of_inner = [array for each in inner for array in each.get("order", each["slots"])]
        order = list(dict.fromkeys(met or of_inner or extras.keyed))
        return {"order": order, "variables": variables, "inner": inner}


def _storable(name: str, value: np.ndarray) -> np.ndarray:
    if value.dtype.name == "bfloat16":  # NumPy alone does not know it.
        return value.astype("float32")
    if value.dtype.kind not in "biufc":
        raise UnsupportedError(f"The variable {name} holds no numbers, so it cannot be saved.")
    return value
