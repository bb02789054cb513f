"""Watch the steps of Keras's own ``fit``, which shows its callbacks the loss but not the data."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any, Callable, Iterator, MutableMapping

import numpy as np

from tfcompat._common.state import temporarily
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.generations import framework
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Model, Tensor
from tfcompat._platform.tf import is_tensor, nest, tf
from tfcompat._tools.compare.recorder import digests, private
from tfcompat._tools.compare.recorder.journal import Journal
from tfcompat._tools.compare.recorder.training import Totals, Training, totals_of

_patches = Patches(Span.RECORDING)


class KerasSteps:
    """Records one model's steps. It lives as long as the functions that Keras traced for it."""

    def __init__(self, journal: Journal, training: Training) -> None:
        self._journal, self._training = journal, training
        self._logs_means = True
        self._before: Totals = {}
        #: A compiled step leaves a sample of its batch here, which also works under XLA.
        self._sample: Any = None

    @property
    def _model(self) -> Any:
        return self._training.owners[0]

    @contextlib.contextmanager
    def watching(self, arguments: MutableMapping[str, Any], package: str) -> Iterator[None]:
        """Join the callbacks in the arguments of that Keras's ``fit``, and look at the batches."""
        callback = _callback_class(package)()
        callback.steps = self
        given: Any = arguments.get("callbacks")
        with self._seeing_batches(), contextlib.ExitStack() as stack:
            if hasattr(given, "callbacks"):  # A CallbackList.
                stack.enter_context(temporarily(given, callbacks=[*given.callbacks, callback]))
            else:
                arguments["callbacks"] = [*filter(None, nest.flatten(given)), callback]
            yield

    def before(self, logs_means: bool = True) -> None:
        """Announce a step. Unless its weights can be read now, the run of its graph finds them.

        With ``logs_means``, Keras may log the epoch's mean so far in place of the step's own loss.
        """
        journal, training = self._journal, self._training
        with training.clocked(-1):
            journal.is_inside.set(True)
            if self._model.built and tf.executing_eagerly():
                training.begin()
            training.note_optimizer(self._model.optimizer)
            self._logs_means = logs_means
            self._before = self._totals()
            journal.announced.set(training)
            journal.fed.set({})

    def after(self, logs: Any, data: Callable[[], Any] | None = None) -> None:
        """Add the step. ``data`` gives the digest of its batch, if the caller has that."""
        journal, training = self._journal, self._training
        with training.clocked(-1):
            journal.announced.set(None)
            values = {k: v for k, v in (logs or {}).items() if k not in ("batch", "size")}
            values = {k: v.numpy() if is_tensor(v) else np.asarray(v) for k, v in values.items()}
            if values:
                if not training.weights and tf.executing_eagerly():  # An eager step has built it.
                    training.begin(late=True)
                training.step(values, data or self._digest, (self._before, self._totals()))
            journal.is_inside.set(False)

    def _totals(self) -> Totals:
        if self._logs_means and self._training.keeps_next and tf.executing_eagerly():
            return totals_of(self._model.metrics) if hasattr(self._model, "train_step") else {}
        return {}

    def _digest(self) -> Any:
        fed = self._journal.fed.get()
        if fed:  # They are not among the feeds if they come from a Dataset.
            arrays = [fed.get(name) for name in private.fed_names(self._model)]
            return digests.of_batch(arrays) if all(a is not None for a in arrays) else None
        sample = None if self._sample is None else self._sample.numpy()
        return None if sample is None or np.isnan(sample).all() else digests.of_sample(sample)

    def _seeing_batches(self) -> Applied:
        model = self._model
        # Replicas see a part of each batch, and releases cut them differently.
        is_spread = tf.distribute.has_strategy() or framework.strategy_of(model) is not None
        if is_spread or not tf.executing_eagerly():
            return contextlib.nullcontext()
        if self._sample is None:
            self._sample = tf.Variable(np.full(digests.SAMPLES, np.nan, "float32"), trainable=False)
        if not hasattr(model, "train_step"):
            return _patches.applied(self)
        step = model.train_step

        # AutoGraph is left free to convert this, so that it reaches the user's step as before.
        def watched(data: object) -> Any:
            logs = step(data)
            self._take_sample(data)
            return logs

        return temporarily(model, train_step=watched)

    @_patches.wrap(
        "tensorflow.python.keras.engine.training_v2_utils:train_on_batch",
        reason="`fit` shows its callbacks the loss, but not the data.",
        when="not sessions and not train_step",
    )
    def _record_traced_batches(
        self, step: Callable[..., Any], model: Model, *args: object, **kwargs: object
    ) -> Any:
        logs = step(model, *args, **kwargs)
        if model is self._model:
            self._take_sample((*args, kwargs.get("y")))
        return logs

    @unconverted
    def _take_sample(self, data: object) -> None:
        parts = nest.flatten(data[:2] if type(data) is tuple else data)
        samples = [_sample_of(part) for part in parts if _has_numbers(part)]
        if samples:
            self._sample.assign(tf.add_n(samples))


@functools.lru_cache(maxsize=None)
def _callback_class(package: str) -> Any:
    base: Any = importlib.import_module(f"{package}.callbacks").Callback

    class RecordingCallback(base):
        steps: KerasSteps

        def on_batch_begin(self, batch: int, logs: object = None) -> None:
            self.steps.before()

        def on_batch_end(self, batch: int, logs: object = None) -> None:
            self.steps.after(logs)

    return RecordingCallback


def _has_numbers(part: Any) -> bool:
    dtype = part.dtype if is_tensor(part) else tf.string
    return bool(dtype.is_floating or dtype.is_integer or dtype.is_bool)


def _sample_of(tensor: Tensor) -> Any:
    """The graph's half of ``digests.of_batch``. A last zero serves a tensor that is empty."""
    flat = tf.cast(tf.reshape(tensor, [-1]), tf.float32)
    places = digests.PLACES * tf.size(flat, out_type=tf.int64) // digests.PRIME
    return tf.gather(tf.concat([flat, [0.0]], 0), places)
