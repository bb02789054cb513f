"""Record tfcompat's own calls, from the events that they send."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping
from typing import Any, Callable, Iterator

import numpy as np

from tfcompat._input.batch import Batch
from tfcompat._model_state import layer_paths
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import flatten, is_variable, tf
from tfcompat._steps import events
from tfcompat._tools.compare.recorder import digests
from tfcompat._tools.compare.recorder.journal import Journal
from tfcompat._tools.compare.recorder.training import Totals, Training, totals_of


class OwnCalls(events.Listener):
    """``fit_dataset``, ``evaluate_dataset``, ``predict_dataset`` and ``run_replica``."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._of_program: dict[int, tuple[Any, Training]] = {}
        self._totals_before: dict[int, Totals] = {}

    def forget(self) -> None:
        """Let go of the programs."""
        self._of_program = {}

    @contextlib.contextmanager
    def fitting(self, model: Model, batch_size: int, replicas: int) -> Iterator[None]:
        with self._journal.fitting(model, "fit_dataset") as training:
            training.note({"batch_size": batch_size, "replicas": replicas})
            yield

    def before_training_step(self, model: Model) -> None:
        training = self._journal.open[id(model)]
        with training.clocked(-1):
            self._journal.is_inside.set(True)
            training.begin()
            training.note_optimizer(model.optimizer)
            self._totals_before[id(model)] = _totals(training, model)
            self._journal.announced.set(training)

    def after_training_step(self, model: Model, batch: Batch, logs: Mapping[str, Any]) -> None:
        training = self._journal.open[id(model)]
        with training.clocked(-1):
            self._journal.announced.set(None)
            totals = self._totals_before.pop(id(model)), _totals(training, model)
            data = functools.partial(digests.of_batch, flatten(batch.parts()[:2])[1])
            training.step(logs, data, totals)
            self._journal.is_inside.set(False)

    def serve(self, kind: str, model: Model, compute: Callable[[], Any]) -> Any:
        return self._journal.serve_model(kind, model, compute)

    @contextlib.contextmanager
    def running_custom_step(self) -> Iterator[None]:
        with self._journal.is_inside.set_to(True), self._journal.announced.set_to(None):
            yield

    def before_custom_step(
        self, program: object, code: Any, captured: Callable[[], list[object]]
    ) -> None:
        # Between a step's trace and its first run, its weights exist and are untouched.
        if id(program) not in self._of_program:
            owners = _trainable_among(captured())
            name = getattr(code, "co_name", None) or code.__name__
            key = (code, *map(id, owners))
            training = self._journal.training(key, name, "run_replica", owners)
            self._of_program[id(program)] = program, training
            training.begin()
        self._journal.announced.set(self._of_program[id(program)][1])

    def after_custom_step(
        self, program: object, inputs: object, result: object, seconds: float
    ) -> None:
        _, training = self._of_program[id(program)]
        training.record["seconds"] += seconds
        self._journal.announced.set(None)
        training.step(dict(_named(result)), lambda: digests.of_batch(_arrays(inputs)))


def _totals(training: Training, model: Model) -> Totals:
    return totals_of(framework.metrics(model)) if training.keeps_next else {}


def _trainable_among(captured: list[Any]) -> list[Any]:
    """The variables and the layers with weights, each once, and none that is part of another."""
    found: dict[int, Any] = {}
    parts: set[int] = set()
    for value in captured:
        if isinstance(value, (framework.metric_class(), *framework.optimizer_classes())):
            for held in vars(value).values():
                parts.update(map(id, held if isinstance(held, list) else [held]))
        elif isinstance(value, tf.keras.layers.Layer):
            if layer_paths.weights(value):
                found[id(value)] = value
            parts.update(id(layer) for path, layer in layer_paths.layers(value) if path)
            for weight in layer_paths.weights(value):
                parts.update([id(weight.variable), id(framework.tf_variable(weight.variable))])
        elif is_variable(value) and getattr(value, "trainable", False):
            if "float" in str(value.dtype):
                found[id(value)] = value
    return [value for key, value in found.items() if key not in parts]


def _arrays(inputs: object) -> list[Any]:
    """The arrays in a step's batch, or among its arguments."""
    leaves = flatten(inputs)[1]
    return [v for v in leaves if isinstance(v, runtime.concrete_types) and not is_variable(v)]


def _named(value: Any, name: str = "result") -> Iterator[tuple[str, Any]]:
    """The mean of each array in a step's result."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _named(item, str(key) if name == "result" else f"{name}[{key!r}]")
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            yield from _named(item, f"{name}[{index}]")
    elif value is not None and np.asarray(value).dtype.kind in "biuf" and np.size(value):
        yield name, np.mean(np.asarray(value), dtype="float64")
