"""Check that a checkpoint fits, all of it, and only then change anything."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from tfcompat._checkpoints import agreement, entries, recompiled, streams, upgrading, vocabularies
from tfcompat._checkpoints.archive import Archive
from tfcompat._checkpoints.optimizers import OptimizerPlan
from tfcompat._checkpoints.upgrading import Rest
from tfcompat._devices import strategies
from tfcompat._input import cluster_sync
from tfcompat._model_state import large_values, layer_paths
from tfcompat._model_state.optimizer_state import OptimizerState
from tfcompat._model_state.vocabularies import holder_of, outdate_steps
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Model, Variable
from tfcompat._platform.tf import dims, tf
from tfcompat._training import models
from tfcompat._training.steps import build_from


class LoadPlan:
    """Making it does the checks, and ``apply`` the changes."""

    def __init__(self, named: dict[str, Any], file: Archive, restore: bool | None) -> None:
        """``restore`` is the argument ``restore_optimizer``."""
        self._named, self._file, self._restore = named, file, restore
        #: Each variable with the name of its array, or with the number to fill it with.
        self._values: list[tuple[Any, str | float]] = []
        self._then: list[Callable[[], object]] = []
        #: The weight that each array goes into.
        self._targets: dict[str, Any] = {}
        with file.expecting_damage((KeyError, TypeError)):
            self._plan()

    def apply(self, with_streams: bool) -> dict[str, Any]:
        """Change the entries, and return the file's numbers."""
        with entries.scope_of(self._named):
            self._assign()
            for step in self._then:
                step()
            strategy = strategies.active()
            if self._values and strategy is not None and runtime.spans_workers(strategy):
                cluster_sync.note_loaded(strategy, agreement.digest(self._file))
        if with_streams:
            self._restore_streams()
        return self._numbers

    def _assign(self) -> None:
        # Only a few small values, or one large one, are in memory at a time.
        waiting: list[tuple[Any, np.ndarray]] = []
        numbers = 0
        for variable, source in self._values:
            if not isinstance(source, str):
                value = np.full([size or 0 for size in dims(variable) or ()], source)
            elif np.prod(self._file.shape(source), dtype="int64") <= large_values.PIECE:
                value = self._file[source]
            else:
                pieces = functools.partial(self._file.pieces, source)
                large_values.assign(variable, self._file.shape(source), pieces)
                continue
            dtype = tf.as_dtype(variable.dtype).as_numpy_dtype
            waiting.append((variable, value.astype(dtype, copy=False)))
            numbers += value.size
            if numbers > large_values.PIECE:
                framework.assign(waiting)
                waiting, numbers = [], 0
        framework.assign(waiting)

    def _plan(self) -> None:
        stored = self._file.manifest["entries"]
        for name, value in self._named.items():
            if name not in stored or stored[name]["kind"] != entries.kind_of(value):
                held = ", ".join(f"{key!r} ({entry['kind']})" for key, entry in stored.items())
                raise self._file.misfit(
                    f"it has no {entries.kind_of(value)} {name!r}, but {held or 'nothing'}",
                    "Pass a dict with those names, or some of them.",
                )
            if stored[name].get("inputs") and isinstance(value, tf.keras.Model):
                build_from(value, stored[name]["inputs"])
        with entries.scope_of(self._named):
            rests = upgrading.upgrade(self._file, self._named)
            for name, value in self._named.items():
                self._plan_weights(name, value, stored[name], rests.get(name, Rest([], [])))
            optimizers = [
                (f"{name}/{place}".rstrip("/"), state, stored[name]["optimizers"][place], value)
                for name, value in self._named.items()
                for place, state in entries.optimizers_of(value).items()
                if place in stored[name]["optimizers"] and self._restore is not False
            ]
            plan = OptimizerPlan(self._file, self._targets)
            for name, state, saved, _ in optimizers:
                plan.check(name, state, saved)
            for name, state, saved, owner in optimizers:
                if self._restore or recompiled.goes_on(
                    name, state, saved, self._is_refrozen(state, saved, owner), self._file
                ):
                    is_compiled = getattr(owner, "optimizer", None) is state.given
                    plan.add(name, state, saved, owner.trainable_weights if is_compiled else ())
            for name, variable, source in plan.values:
                self._set(name, variable, source)
            self._then += plan.then
        self._restore_streams = streams.restorer(self._file)
        self._numbers = {
            name: self._file[entry["array"]].item()
            for name, entry in stored.items()
            if entry["kind"] == "number"
        }

    def _plan_weights(self, name: str, value: Any, entry: dict[str, Any], rest: Rest) -> None:
        own = {each.path: each for each in (*entries.weights_of(value), *rest.weights)}
        saved = entry["weights"]
        if saved and not own:
            raise self._file.misfit(
                f"{name!r} has no weights yet", "Build it first, as by predict_dataset on one row."
            )
        for path in [*own, *saved]:
            if path not in own or path not in saved:
                side = "model" if path in own else "file"
                raise self._file.misfit(
                    f"the architecture of {name!r} differs, with {len(own)} weights against the "
                    f"file's {len(saved)}; only the {side} has {path}"
                )
        for path, kind, variable in own.values():
            array = saved[path]["array"]
            if saved[path]["layer"] != kind:
                raise self._file.misfit(
                    f"the architecture differs at {name}/{path}, which is of a {kind} layer, but "
                    f"in the file of a {saved[path]['layer']}"
                )
            self._set(f"{name}/{path}", variable, array)
            self._targets[array] = variable
        if entry["kind"] == "model":
            self._plan_progress(value, entry)
            self._plan_constants(name, value, rest)

    def _set(self, name: str, variable: Variable, source: str | float) -> None:
        if isinstance(source, str):
            own, saved = dims(variable), self._file.shape(source)
            shape = saved if own is None else tuple(own)
            if len(shape) != len(saved) or any(a not in (None, b) for a, b in zip(shape, saved)):
                raise self._file.misfit(f"{name} has the shape {shape}, but in the file {saved}")
        self._values.append((variable, source))

    def _plan_constants(self, name: str, model: Model, rest: Rest) -> None:
        """Vocabularies, and what a layer such as Normalization keeps of its weights."""
        changes = [*vocabularies.changes(name, model, self._file), *rest.then]
        layers = [layer for _, layer in layer_paths.layers(model)]
        for layer in layers:
            if (
                not holder_of(layer)
                and hasattr(layer, "finalize_state")
                and layer.built
                and layer.weights
            ):
                # On some releases every layer has the method, and in most it does nothing.
                is_adaptable = hasattr(layer, "adapt") or framework.has_own(layer, "finalize_state")
                (changes if is_adaptable else self._then).append(layer.finalize_state)
        if changes:
            self._then += [*changes, functools.partial(outdate_steps, layers)]

    def _plan_progress(self, model: Model, entry: dict[str, Any]) -> None:
        for layer, position in zip(entries.augmentations_of(model), entry["augmentations"]):
            self._then.append(functools.partial(layer.go_to, *position))
        if isinstance(model, tf.keras.Model) and "epochs" in entry:
            progress = {name: int(entry[name]) for name in ("epochs", "steps")}
            memory = vars(models.memory_of(model))
            self._then.append(lambda: memory.update(progress, inputs=entry["inputs"]))

    def _is_refrozen(self, state: OptimizerState, saved: dict[str, Any], owner: Any) -> bool:
        """Whether the model's optimizer is to train other weights than it did."""
        if getattr(owner, "optimizer", None) is not state.given:
            return False
        name = next(name for name, value in self._named.items() if value is owner)
        frozen = self._file.manifest["entries"][name].get("frozen")
        # A GAN freezes and thaws a model at each step, so what has been trained counts too.
        trained = {id(self._targets[array]) for array in saved["slots"]}
        is_same = frozen is None or frozen == entries.frozen_paths(owner)
        return bool(trained) and not is_same and trained != set(map(id, owner.trainable_weights))
