"""Watch Keras's own ``fit``, which shows its callbacks the loss but not the data."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, MutableMapping

import numpy as np

from tfcompat._common.state import temporarily
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.generations import framework
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Model, Tensor
from tfcompat._platform.tf import has, is_tensor, nest, tf
from tfcompat._tools.compare.recorder import digests
from tfcompat._tools.compare.recorder.training import Totals, Training, totals_of

_patches = Patches(Span.RECORDING)


class RecordingCallback(tf.keras.callbacks.Callback):
    """Records one model's steps. It lives as long as the functions that Keras traced for it."""

    def __init__(self, training: Training) -> None:
        super().__init__()
        self._training, (self._trained,) = training, training.owners
        self._before: Totals = {}
        self._in_step = False
        self._data: Any = None
        #: A compiled step leaves a sample of its batch here, which also works under XLA.
        self._sample: Any = None

    @contextlib.contextmanager
    def watching(self, arguments: MutableMapping[str, Any]) -> Iterator[None]:
        """Join the callbacks in ``fit``'s arguments, and look at the batches."""
        given: Any = arguments.get("callbacks")
        with self._seeing_batches(), contextlib.ExitStack() as stack:
            if hasattr(given, "callbacks"):  # A CallbackList.
                stack.enter_context(temporarily(given, callbacks=[*given.callbacks, self]))
            else:
                arguments["callbacks"] = [*filter(None, nest.flatten(given)), self]
            yield

    def on_batch_begin(self, batch: int, logs: object = None) -> None:
        with self._training.clocked(-1):
            if self._trained.built or framework.fit_feeds_arrays:
                self._training.begin()
            self._training.note_optimizer(self._trained.optimizer)
            self._before, self._in_step, self._data = self._totals(), True, None

    def on_batch_end(self, batch: int, logs: Any = None) -> None:
        with self._training.clocked(-1):
            self._in_step = False
            values = {k: v for k, v in (logs or {}).items() if k not in ("batch", "size")}
            values = {k: v.numpy() if is_tensor(v) else np.asarray(v) for k, v in values.items()}
            if values:
                self._training.step(values, self._digest, (self._before, self._totals()))

    def _totals(self) -> Totals:
        is_needed = has.train_step and self._training.keeps_next
        return totals_of(self._trained.metrics) if is_needed else {}

    def _digest(self) -> Any:
        sample = None if self._sample is None else self._sample.numpy()
        return self._data if sample is None or np.isnan(sample).all() else digests.of_sample(sample)

    def _seeing_batches(self) -> Applied:
        model = self._trained
        if not framework.fit_feeds_arrays:
            if framework.strategy_of(model) is not None or tf.distribute.has_strategy():
                # Replicas see a part of each batch, and releases cut them differently.
                return contextlib.nullcontext()
            if self._sample is None and tf.executing_eagerly():
                unset = np.full(digests.SAMPLES, np.nan, "float32")
                self._sample = tf.Variable(unset, trainable=False)
            if self._sample is None:
                return contextlib.nullcontext()
        if not has.train_step:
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
        if model is self._trained:
            self._take_sample((*args, kwargs.get("y")))
        return logs

    @_patches.wrap(
        "tensorflow.python.keras.backend:GraphExecutionFunction.__call__",
        reason="The same, where it feeds a session.",
        when="sessions",
    )
    def _record_fed_batches(
        self, call: Callable[..., Any], function: object, inputs: object
    ) -> Any:
        """Note the inputs and the targets, which come first unless they come from a Dataset."""
        fed = [getattr(self._trained, name, ()) for name in ("_feed_inputs", "_feed_targets")]
        arrays = nest.flatten(inputs)[: sum(map(len, fed))]
        if self._in_step and all(isinstance(array, np.ndarray) for array in arrays):
            self._data = digests.of_batch(arrays)
        return call(function, inputs)

    @unconverted
    def _take_sample(self, data: object) -> None:
        parts = nest.flatten(data[:2] if type(data) is tuple else data)
        samples = [_sample_of(part) for part in parts if _has_numbers(part)]
        if samples:
            self._sample.assign(tf.add_n(samples))
        if not tf.executing_eagerly():
            # This trace has built the model. Keras 3 gives the weights values before its next one.
            with tf.init_scope(), contextlib.suppress(Exception):
                self._training.begin(again=True)


def _has_numbers(part: Any) -> bool:
    dtype = part.dtype if is_tensor(part) else tf.string
    return bool(dtype.is_floating or dtype.is_integer or dtype.is_bool)


def _sample_of(tensor: Tensor) -> Any:
    """The graph's half of ``digests.of_batch``. A last zero serves a tensor that is empty."""
    flat = tf.cast(tf.reshape(tensor, [-1]), tf.float32)
    places = digests.PLACES * tf.size(flat, out_type=tf.int64) // digests.PRIME
    return tf.gather(tf.concat([flat, [0.0]], 0), places)
