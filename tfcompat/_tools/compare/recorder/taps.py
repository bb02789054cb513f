"""Hook the calls that train, for the life of the script."""

from __future__ import annotations

import contextlib
import functools
import inspect
import logging
import platform
import time
from collections.abc import Mapping
from typing import Any, Callable, Iterator

import numpy as np

import tfcompat
from tfcompat._backend import seeds
from tfcompat._backend.generations import framework, runtime
from tfcompat._backend.patching import Hook, lasting, wrap
from tfcompat._backend.tf import flatten, has, is_variable, tf
from tfcompat._engine.replicas import custom_step
from tfcompat._engine.replicas.fingerprint import Identity
from tfcompat._engine.training import fit
from tfcompat._engine.training.steps import Steps
from tfcompat._tools.compare.recorder import digests
from tfcompat._tools.compare.recorder.plain_fit import Watcher
from tfcompat._tools.compare.recorder.training import Training, totals_of

#: The arguments of ``fit`` that decide the batches.
_OF_THE_DATA = ("batch_size", "shuffle", "steps_per_epoch", "validation_split")


class Recorder:
    """Installs its hooks when it is made."""

    def __init__(self, portable: bool) -> None:
        self._portable = portable
        self._records: list[dict[str, Any]] = []
        #: By the model, or by a step and what it captures. Each holds on to those.
        self._open: dict[Any, Training] = {}
        self._watchers: dict[Training, Watcher] = {}
        self._of_program: dict[int, tuple[Any, Training]] = {}
        self._fitting: set[int] = set()
        self._stepping: Training | None = None
        self._warnings: list[str] = []
        lasting(self._hooks())
        logging.getLogger("tfcompat").addFilter(self._note_warning)

    def finish(self) -> dict[str, Any]:
        """All that was recorded."""
        self._close()
        return {
            "versions": {
                "tensorflow": has.tensorflow,
                "keras": has.keras,
                "numpy": np.version.version,
                "python": platform.python_version(),
            },
            "seed": seeds.current(),
            "portable": seeds.is_portable(),
            "warnings": self._warnings,
            "trainings": [record for record in self._records if record["count"]],
        }

    def _hooks(self) -> Iterator[Hook]:
        yield wrap(fit, "fit", self._fit_dataset)
        yield wrap(Steps, "run", self._steps)
        yield wrap(custom_step, "run", self._run_replica)
        yield wrap(custom_step._programs, "get", self._program)
        yield wrap(tf.keras.backend, "clear_session", self._clear_session)
        for name in ("fit", "fit_generator"):
            if hasattr(tf.keras.Model, name):
                yield wrap(tf.keras.Model, name, self._plain_fit)

    def _note_warning(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if message.startswith("Not portable") and message not in self._warnings:
            self._warnings.append(message)
        return True

    def _training(self, key: Any, name: str, through: str, owners: list[Any]) -> Training:
        if key not in self._open:
            self._open[key] = Training(name, through, owners)
            self._records.append(self._open[key].record)
        return self._open[key]

    def _clear_session(self, clear: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """On 1.x the weights go with the session, and on 2.x the script wants its memory back."""
        if not self._fitting:
            self._close()
        return clear(*args, **kwargs)

    def _close(self) -> None:
        for training in self._open.values():
            if training.record["through"] == "run_replica":
                training.end()
        self._open, self._watchers, self._of_program = {}, {}, {}

    @contextlib.contextmanager
    def _fit(self, model: Any, through: str) -> Iterator[Training]:
        training = self._training(id(model), model.name, through, [model])
        self._fitting.add(id(model))
        try:
            with training.clocked():
                yield training
        finally:
            self._fitting.remove(id(model))
        training.add_history(getattr(getattr(model, "history", None), "history", {}))
        training.end()

    def _fit_dataset(self, run: Callable[..., Any], loop: Any, *args: Any, **kwargs: Any) -> Any:
        with self._fit(loop.steps.model, "fit_dataset") as training:
            training.note({"batch_size": loop.stream.peek().rows})
            training.note({"replicas": loop.steps.replicas})
            return run(loop, *args, **kwargs)

    def _steps(self, run: Callable[..., Any], steps: Steps, batches: Any) -> Any:
        """Take a group's batches one at a time, which gives the same results."""
        model = steps.model
        if steps.mode != "train" or id(model) not in self._fitting:
            return run(steps, batches)
        training = self._open[id(model)]
        for batch in batches:
            if training.keeps_next:
                steps.prepare(batch)  # Reading first would put 1.x's initialising ops before it.
            with training.clocked(-1):
                training.begin()
                training.note_optimizer(model.optimizer)
                before = totals_of(framework.metrics(model)) if training.keeps_next else {}
            logs = run(steps, [batch])
            with training.clocked(-1):
                after = totals_of(framework.metrics(model)) if training.keeps_next else {}
                data = functools.partial(digests.of_batch, flatten(batch.parts()[:2])[1])
                training.step(logs, data, (before, after))
        return logs

    def _plain_fit(self, run: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
        if id(model) in self._fitting:  # One of fit and fit_generator calls the other.
            return run(model, *args, **kwargs)
        call = inspect.signature(run).bind(model, *args, **kwargs)
        if self._portable:
            return self._as_fit_dataset(model, call)
        with self._fit(model, "model.fit") as training:
            training.note({n: call.arguments[n] for n in _OF_THE_DATA if n in call.arguments})
            if training not in self._watchers:
                self._watchers[training] = Watcher(training)
            with self._watchers[training].watching(call.arguments):
                return run(*call.args, **call.kwargs)

    def _as_fit_dataset(self, model: Any, call: inspect.BoundArguments) -> Any:
        """Keras's own loop has no portable mode."""
        said = "model.fit was run as tfcompat.fit_dataset, which portable mode needs."
        self._warnings += [said] * (said not in self._warnings)
        _, *given = call.arguments.items()
        arguments = {"x" if name == "generator" else name: value for name, value in given}
        more = arguments.pop("kwargs", {})
        return tfcompat.fit_dataset(model, **arguments, **more)

    def _program(self, get: Callable[..., Any], key: Any, fingerprint: Any, compile: Any) -> Any:
        """Between a step's trace and its first run, its weights exist and are untouched."""
        program = get(key, fingerprint, compile)
        if id(program) not in self._of_program:
            owners = _trainable_among(fingerprint())
            name = getattr(key[0], "co_name", None) or key[0].__name__
            training = self._training((key[0], *map(id, owners)), name, "run_replica", owners)
            self._of_program[id(program)] = program, training
            training.begin()
        self._stepping = self._of_program[id(program)][1]
        return program

    def _run_replica(self, run: Callable[..., Any], function: Any, *rest: Any) -> Any:
        if runtime.inside_function():  # Its calls happen in the user's graph, out of our sight.
            return run(function, *rest)
        started = time.perf_counter()
        result = run(function, *rest)
        training, (arguments, batch, *_) = self._stepping, rest
        assert training is not None
        training.record["seconds"] += time.perf_counter() - started
        training.step(dict(_named(result)), lambda: digests.of_batch(_arrays(batch, arguments)))
        return result


def _trainable_among(fingerprint: Mapping[Any, Any]) -> list[Any]:
    """The models, layers and variables that a step captures, in an order that its names decide."""
    found: dict[int, Any] = {}
    for _, token in sorted(fingerprint.items(), key=lambda item: (len(item[0]), str(item[0]))):
        value: Any = token.target() if isinstance(token, Identity) else None
        is_layer = isinstance(value, tf.keras.layers.Layer)
        if (is_layer and not isinstance(value, framework.metric_class())) or (
            is_variable(value) and value.trainable and "float" in str(value.dtype)
        ):
            found[id(value)] = value
    return list(found.values())


def _arrays(batch: Any, arguments: Any) -> list[Any]:
    """A step's batch or, without one, the arrays among its arguments."""
    leaves = flatten(arguments if batch is None else batch)[1]
    readable = (np.ndarray,) if has.sessions else (np.ndarray, tf.Tensor)
    return [leaf for leaf in leaves if isinstance(leaf, readable) and not is_variable(leaf)]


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
