"""Listen to tfcompat's training, and patch Keras's own, for the life of the script."""

from __future__ import annotations

import contextlib
import functools
import inspect
import logging
import platform
from collections.abc import Mapping
from typing import Any, Callable, Iterator

import numpy as np

import tfcompat
from tfcompat._common.notices import Said
from tfcompat._common.state import state
from tfcompat._input.batch import Batch
from tfcompat._model_state import layer_paths
from tfcompat._platform import seeds
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.named_release import NamedRelease
from tfcompat._platform.patching import Patches, Span, Target, lasting
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import flatten, has, is_variable, private, tf
from tfcompat._steps import events
from tfcompat._tools.compare.recorder import digests
from tfcompat._tools.compare.recorder.plain_fit import RecordingCallback
from tfcompat._tools.compare.recorder.training import Totals, Training, totals_of
from tfcompat._tools.compare.recorder.unseen import UnseenTraining

_patches = Patches(Span.RECORDING)
#: The arguments of ``fit`` that decide the batches.
_OF_THE_DATA = ("batch_size", "shuffle", "steps_per_epoch", "validation_split")


class Recorder(events.Listener):
    """It starts to record when it is made."""

    def __init__(self, portable: bool) -> None:
        self._portable = portable
        self._records: list[dict[str, Any]] = []
        #: By the model, or by a step and what it captures. Each holds on to those.
        self._open: dict[Any, Training] = {}
        self._callbacks: dict[Training, RecordingCallback] = {}
        self._of_program: dict[int, tuple[Any, Training]] = {}
        self._fitting: set[int] = set()
        self._totals_before: dict[int, Totals] = {}
        self._warnings: list[str] = []
        self._assumed: set[str] = set()
        self._unseen = UnseenTraining()
        events.listeners().append(self)
        lasting([_patches.applied(self), self._unseen.listening()])
        logging.getLogger("tfcompat").addFilter(self._note_logged)

    def finish(self) -> dict[str, Any]:
        """All that was recorded."""
        self._close()
        self._note_said()
        return {
            "versions": {
                "tensorflow": has.tensorflow,
                "keras": has.keras,
                "numpy": np.version.version,
                "python": platform.python_version(),
            },
            "seed": seeds.current(),
            "portable": seeds.is_portable(),
            "warnings": [*self._warnings, *self._unseen.doubts()],
            "assumed": sorted(self._assumed),
            "unseen": self._unseen.optimizers(),
            "trainings": [record for record in self._records if record["count"]],
        }

    def _note_logged(self, record: logging.LogRecord) -> bool:
        self._note_warning(record.getMessage())
        return True

    def _note_said(self) -> None:
        """A script that silences its logs keeps the warnings from ``_note_logged``."""
        for message in sorted(state.of(Said).messages):
            self._note_warning(message)

    def _note_warning(self, message: str) -> None:
        if message.startswith("Not portable") and message not in self._warnings:
            self._warnings.append(message)

    def _training(self, key: object, name: str, through: str, owners: list[Any]) -> Training:
        if key not in self._open:
            self._open[key] = Training(name, through, owners)
            self._records.append(self._open[key].record)
        return self._open[key]

    @_patches.wrap(
        "tf.keras.backend.clear_session", reason="The final weights must be read while they exist."
    )
    def _record_before_clearing(
        self, clear: Callable[..., Any], *args: object, **kwargs: object
    ) -> Any:
        # On 1.x the weights go with the session, and on 2.x the script wants its memory back.
        if not self._fitting:
            self._close()
        return clear(*args, **kwargs)

    def _close(self) -> None:
        self._unseen.read_counts()
        for training in self._open.values():
            if training.record["through"] == "run_replica":
                training.end()
        self._open, self._callbacks, self._of_program = {}, {}, {}

    @contextlib.contextmanager
    def _fit(self, model: Model, through: str) -> Iterator[Training]:
        training = self._training(id(model), model.name, through, [model])
        self._fitting.add(id(model))
        try:
            with self._unseen.fitting(model), training.clocked():
                yield training
        finally:
            self._fitting.remove(id(model))
            self._note_said()
        training.add_history(getattr(getattr(model, "history", None), "history", {}))
        training.end()

    @contextlib.contextmanager
    def fitting(self, model: Model, batch_size: int, replicas: int) -> Iterator[None]:
        with self._fit(model, "fit_dataset") as training:
            training.note({"batch_size": batch_size, "replicas": replicas})
            yield

    def before_training_step(self, model: Model) -> None:
        training = self._open[id(model)]
        with training.clocked(-1):
            training.begin()
            training.note_optimizer(model.optimizer)
            self._totals_before[id(model)] = _totals(training, model)

    def after_training_step(self, model: Model, batch: Batch, logs: Mapping[str, Any]) -> None:
        training = self._open[id(model)]
        with training.clocked(-1):
            totals = self._totals_before.pop(id(model)), _totals(training, model)
            data = functools.partial(digests.of_batch, flatten(batch.parts()[:2])[1])
            training.step(logs, data, totals)

    @_patches.wrap("tf.keras.Model.fit", reason="Keras's own training is recorded too.")
    @_patches.wrap(
        "tf.keras.Model.fit_generator", reason="So is that from a generator.", when="not keras3"
    )
    @_patches.wrap(
        "<the Model of graph mode>.{fit,fit_generator}",
        on=lambda: [private("keras.engine.training_v1").Model],
        reason="So is that of a model in graph mode, while TensorFlow 2 behaves as 1.x.",
        only=lambda: state.of(NamedRelease).imitates_tensorflow_1,
    )
    def _record_plain_fit(
        self, target: Target, run: Callable[..., Any], model: Model, *args: object, **kwargs: object
    ) -> Any:
        if id(model) in self._fitting:  # One of fit and fit_generator calls the other.
            return run(model, *args, **kwargs)
        call = inspect.signature(run).bind(model, *args, **kwargs)
        if self._portable:
            self._assumed.add(target.name)
            return self._as_fit_dataset(model, call)
        with self._fit(model, "model.fit") as training:
            training.note({n: call.arguments[n] for n in _OF_THE_DATA if n in call.arguments})
            if training not in self._callbacks:
                self._callbacks[training] = RecordingCallback(training)
            with self._callbacks[training].watching(call.arguments):
                return run(*call.args, **call.kwargs)

    def _as_fit_dataset(self, model: Model, call: inspect.BoundArguments) -> Any:
        # Keras's own loop has no portable mode.
        _, *given = call.arguments.items()
        arguments = {"x" if name == "generator" else name: value for name, value in given}
        more = arguments.pop("kwargs", {})
        return tfcompat.fit_dataset(model, **arguments, **more)

    def before_custom_step(
        self, program: object, code: Any, captured: Callable[[], list[object]]
    ) -> None:
        # Between a step's trace and its first run, its weights exist and are untouched.
        self._unseen.read_counts()
        if id(program) not in self._of_program:
            self._note_said()
            owners = _trainable_among(captured())
            name = getattr(code, "co_name", None) or code.__name__
            training = self._training((code, *map(id, owners)), name, "run_replica", owners)
            self._of_program[id(program)] = program, training
            training.begin()

    def after_custom_step(
        self, program: object, inputs: object, result: object, seconds: float
    ) -> None:
        self._unseen.after_custom_step(seconds)
        _, training = self._of_program[id(program)]
        training.record["seconds"] += seconds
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
