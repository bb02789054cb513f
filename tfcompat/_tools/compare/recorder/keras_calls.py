"""Record the methods of models, in whichever Keras the script has imported."""

from __future__ import annotations

import inspect
import re
from typing import Any, Callable

import numpy as np

import tfcompat
from tfcompat._platform.patching import Applied, Patches, Span, Target
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import nest, tf
from tfcompat._tools.compare.differences import DIRECT, OF_THE_DATA
from tfcompat._tools.compare.recorder import digests
from tfcompat._tools.compare.recorder.journal import Journal
from tfcompat._tools.compare.recorder.plain_fit import KerasSteps
from tfcompat._tools.compare.recorder.training import Training

_patches = Patches(Span.RECORDING, on=lambda model_class: [model_class])


class KerasCalls:
    """With ``portable``, the ``fit`` of ``tf.keras`` is run as ``fit_dataset``."""

    def __init__(self, journal: Journal, portable: bool) -> None:
        self._journal, self._portable = journal, portable
        self._steps: dict[Training, KerasSteps] = {}
        #: The names of the methods that were rerouted.
        self.assumed: set[str] = set()
        self.warnings: set[str] = set()

    def watch_models(self, model_class: type) -> Applied:
        """Record the calls of a base class of models, inside a ``with``."""
        return _patches.applied(self, model_class=model_class)

    @_patches.wrap("<the Model of each Keras>.fit", reason="Keras's own training is recorded too.")
    @_patches.wrap(
        "<the Model of each Keras before 3>.fit_generator",
        only=lambda model_class: hasattr(model_class, "fit_generator"),
        reason="So is that from a generator.",
    )
    def _record_fit(
        self, target: Target, run: Callable[..., Any], model: Model, *args: object, **kwargs: object
    ) -> Any:
        if model in self._journal.fitted:  # One of fit and fit_generator calls the other.
            return run(model, *args, **kwargs)
        call = inspect.signature(run).bind(model, *args, **kwargs)
        is_tf_keras = isinstance(model, tf.keras.Model)
        if self._portable and is_tf_keras:
            self.assumed.add(target.name)
            return _as_fit_dataset(model, call)
        package = re.sub(r"\.(engine|models)\..*", "", target.owner.__module__)
        if self._portable:
            self.warnings.add(f"Not portable: the script trains with {package}, not with tf.keras.")
        through = "model.fit" if is_tf_keras else f"fit of {package}"
        with self._journal.fitting(model, through) as training:
            training.note({n: call.arguments[n] for n in OF_THE_DATA if n in call.arguments})
            with self._steps_of(training).watching(call.arguments, package):
                return run(*call.args, **call.kwargs)

    @_patches.wrap("<the Model of each Keras>.train_on_batch", reason="So is a single step.")
    def _record_train_on_batch(
        self, run: Callable[..., Any], model: Model, x: Any, y: Any = None, *a: Any, **k: Any
    ) -> Any:
        journal = self._journal
        if journal.is_inside.get():
            return run(model, x, y, *a, **k)
        training = journal.training((id(model), "batch"), model.name, "train_on_batch", [model])
        steps = self._steps_of(training)
        with training.clocked(), journal.announced.set_to(None), journal.is_inside.set_to(True):
            steps.before(logs_means=False)
            results = run(model, x, y, *a, **k)
            logs = results if isinstance(results, dict) else {"loss": nest.flatten(results)[0]}
            arrays = [each for each in nest.flatten((x, y)) if np.ndim(each)]
            steps.after(logs, lambda: digests.of_batch(arrays))
        return results

    @_patches.wrap(
        "<the Model of each Keras>.{predict,predict_on_batch,evaluate,test_on_batch}",
        reason="What a model predicts and scores is recorded.",
    )
    @_patches.wrap(
        "<the Model of each Keras before 3>.{predict_generator,evaluate_generator}",
        only=lambda model_class: hasattr(model_class, "predict_generator"),
        reason="The same, from a generator.",
    )
    def _record_results(
        self, target: Target, run: Callable[..., Any], model: Model, *args: object, **kwargs: object
    ) -> Any:
        kind = "predict" if target.name.startswith("predict") else "evaluate"
        if kind == "evaluate" and model in self._journal.fitted:  # It is in the history.
            with self._journal.is_inside.set_to(True):
                return run(model, *args, **kwargs)
        return self._journal.serve_model(kind, model, lambda: run(model, *args, **kwargs))

    @_patches.wrap("<the Model of each Keras>.__call__", reason="The same, in a direct call.")
    def _record_direct_call(
        self, call: Callable[..., Any], model: Model, *args: object, **kwargs: object
    ) -> Any:
        if self._journal.takes_direct_calls() and tf.executing_eagerly():
            inputs = nest.flatten((args, kwargs))
            if not any(map(_is_symbolic, inputs)):
                return self._journal.serve_model(
                    DIRECT, model, lambda: call(model, *args, **kwargs)
                )
        return call(model, *args, **kwargs)

    @_patches.wrap(
        "<the Model of each Keras>.compile",
        only=lambda self: self._journal.rerun.needs_single_steps,
        reason="In a second run, rounding would grow within `steps_per_execution`.",
    )
    def _take_single_steps(
        self, compile: Callable[..., Any], *args: object, **kwargs: object
    ) -> Any:
        others = {k: v for k, v in kwargs.items() if not k.endswith("steps_per_execution")}
        return compile(*args, **others)

    def _steps_of(self, training: Training) -> KerasSteps:
        if training not in self._steps:
            self._steps[training] = KerasSteps(self._journal, training)
        return self._steps[training]


def _is_symbolic(value: object) -> bool:
    has_values = isinstance(value, (np.ndarray, np.generic)) or hasattr(value, "numpy")
    return "Keras" in type(value).__name__ or (hasattr(value, "dtype") and not has_values)


def _as_fit_dataset(model: Model, call: inspect.BoundArguments) -> Any:
    # Keras's own loop has no portable mode.
    _, *given = call.arguments.items()
    arguments = {"x" if name == "generator" else name: value for name, value in given}
    more = arguments.pop("kwargs", {})
    return tfcompat.fit_dataset(model, **arguments, **more)
