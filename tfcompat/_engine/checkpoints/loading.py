"""Check that a checkpoint fits, all of it, and only then change anything."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from tfcompat._backend import layer_paths
from tfcompat._backend.generations import framework
from tfcompat._backend.optimizer_state import State
from tfcompat._backend.protocols import Model, Variable
from tfcompat._backend.tf import dims, tf
from tfcompat._engine.checkpoints import archive, entries, streams
from tfcompat._engine.checkpoints.archive import Contents
from tfcompat._engine.training import models
from tfcompat._engine.training.steps import build_from
from tfcompat._errors import CheckpointError


class Loading:
    """Making it does the checks, and ``apply`` the changes."""

    def __init__(self, named: dict[str, Any], path: str, contents: Contents) -> None:
        self._named, self._path = named, path
        self._manifest, self._arrays = contents
        self._values: list[tuple[Any, np.ndarray]] = []
        self._then: list[Callable[[], None]] = []
        #: The weight that each array goes into.
        self._targets: dict[str, Any] = {}
        try:
            self._plan()
        except (KeyError, TypeError) as error:
            raise archive.damaged(path, error) from error

    def apply(self, with_streams: bool) -> dict[str, Any]:
        """Change the entries, and return the file's numbers."""
        with entries.scope_of(self._named):
            framework.assign(self._values)
            for step in self._then:
                step()
        if with_streams:
            self._restore_streams()
        return self._numbers

    def _misfit(self, problem: str, remedy: str = "Build it as it was when it was saved.") -> Any:
        return CheckpointError(f"The checkpoint {self._path} does not fit: {problem}. {remedy}")

    def _plan(self) -> None:
        stored = self._manifest["entries"]
        for name, value in self._named.items():
            if name not in stored or stored[name]["kind"] != entries.kind_of(value):
                held = ", ".join(f"{key!r} ({entry['kind']})" for key, entry in stored.items())
                raise self._misfit(
                    f"it has no {entries.kind_of(value)} {name!r}, but {held or 'nothing'}",
                    "Pass a dict with those names, or some of them.",
                )
            if stored[name].get("inputs") and isinstance(value, tf.keras.Model):
                build_from(value, stored[name]["inputs"])
        with entries.scope_of(self._named):
            for name, value in self._named.items():
                self._plan_weights(name, value, stored[name])
            optimizers = [
                (f"{name}/{place}".rstrip("/"), state, stored[name]["optimizers"][place], value)
                for name, value in self._named.items()
                for place, state in entries.optimizers_of(value).items()
                if place in stored[name]["optimizers"]
            ]
            for name, state, saved, _ in optimizers:
                self._check_optimizer(name, state, saved)
            for optimizer in optimizers:
                self._plan_optimizer(*optimizer)
        self._restore_streams = streams.restorer(self._manifest["random"], self._arrays)
        self._numbers = {
            name: self._arrays[entry["array"]].item()
            for name, entry in stored.items()
            if entry["kind"] == "number"
        }

    def _plan_weights(self, name: str, value: Any, entry: dict[str, Any]) -> None:
        own, saved = {each.path: each for each in entries.weights_of(value)}, entry["weights"]
        if saved and not own:
            raise self._misfit(
                f"{name!r} has no weights yet", "Build it first, as by predict_dataset on one row."
            )
        for path in [*own, *saved]:
            if path not in own or path not in saved:
                side = "model" if path in own else "file"
                raise self._misfit(
                    f"the architecture of {name!r} differs, with {len(own)} weights against the "
                    f"file's {len(saved)}; only the {side} has {path}"
                )
        for path, kind, variable in own.values():
            array = saved[path]["array"]
            if saved[path]["layer"] != kind:
                raise self._misfit(
                    f"the architecture differs at {name}/{path}, which is of a {kind} layer, but "
                    f"in the file of a {saved[path]['layer']}"
                )
            self._set(f"{name}/{path}", variable, self._arrays[array])
            self._targets[array] = variable
        if entry["kind"] == "model":
            self._plan_progress(value, entry)

    def _set(self, name: str, variable: Variable, value: np.ndarray) -> None:
        shape = tuple(dims(variable) or ())
        if shape != value.shape:
            raise self._misfit(f"{name} has the shape {shape}, but in the file {value.shape}")
        self._values.append((variable, value.astype(tf.as_dtype(variable.dtype).as_numpy_dtype)))

    def _plan_progress(self, model: Model, entry: dict[str, Any]) -> None:
        for layer, position in zip(entries.augmentations_of(model), entry["augmentations"]):
            self._then.append(functools.partial(layer.go_to, *position))
        for _, layer in layer_paths.layers(model):  # Normalization keeps constants of its weights.
            if hasattr(layer, "finalize_state") and layer.built and layer.weights:
                self._then.append(layer.finalize_state)
        if isinstance(model, tf.keras.Model) and "epochs" in entry:
            progress = {name: int(entry[name]) for name in ("epochs", "steps")}
            memory = vars(models.memory_of(model))
            self._then.append(lambda: memory.update(progress, inputs=entry["inputs"]))

    def _check_optimizer(self, name: str, state: State, saved: dict[str, Any]) -> None:
        if saved["class"] != state.kind:
            raise self._misfit(
                f"the optimizer {name!r} is {state.kind}, but in the file {saved['class']}",
                "Use that one; or for the weights alone, load before you compile.",
            )
        if not set(saved["slots"]) <= set(self._targets):
            raise self._misfit(
                f"the optimizer {name!r} trains weights that are not being loaded",
                "Put their models in the dict too.",
            )

    def _plan_optimizer(self, name: str, state: State, saved: dict[str, Any], owner: Any) -> None:
        # Newer optimizers take their weights only once, so they must get all that they will train.
        trained = [self._targets[array] for array in saved["slots"]]
        if trained and getattr(owner, "optimizer", None) is state.given:
            trained = list({id(v): v for v in (*owner.trainable_weights, *trained)}.values())
        state.build(trained)
        for array, variable in self._targets.items():
            own, slots = state.slots(variable), saved["slots"].get(array)
            if own is not None and slots is not None and set(own) != set(slots):
                raise self._misfit(
                    f"the optimizer {name!r} keeps {sorted(own)} for each weight, but in the file "
                    f"{sorted(slots)}",
                    "Give it the same settings; or for the weights alone, load before you compile.",
                )
            if own is None and slots and state.count() and variable.trainable:
                raise self._misfit(
                    f"the optimizer {name!r} has already been used with other weights",
                    "Load into a new optimizer.",
                )
            for key, slot in (own or {}).items():
                value = state.start_of(key, slot) if slots is None else self._arrays[slots[key]]
                self._set(f"{name}'s {key}", slot, value)
        for key, variable in state.scalars().items():
            if key in saved["scalars"]:
                self._set(f"{name}'s {key}", variable, self._arrays[saved["scalars"][key]])
            elif key == "momentum_product":  # It was saved before its first step.
                self._set(f"{name}'s {key}", variable, state.start_of(key, variable))
