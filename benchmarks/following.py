"""What it costs to follow the rows through a step, beside the same step written for replicas.

``run_replica`` follows no rows, so it is the baseline. Times are in seconds.
"""

from __future__ import annotations

import functools
import time
from typing import Any, Callable

import numpy as np
import tensorflow as tf

import tfcompat
from benchmarks import models
from benchmarks.timing import Samples, interleaved, seconds
from tfcompat._common.state import temporarily
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import has

BATCH = 32


def _with_step(network: Any, reduce: Callable[[Any], Any]) -> Any:
    class Model(tf.keras.Model):
        def train_step(self, data: Any) -> dict[str, Any]:
            with tf.GradientTape() as tape:
                predicted = self(data[0], training=True)
                loss = reduce(tf.keras.losses.sparse_categorical_crossentropy(data[1], predicted))
            weights = self.trainable_variables
            self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
            return {"loss": loss}

    model = Model(network.input, network.output)
    model.compile(tf.keras.optimizers.SGD(0.01), models.LOSS)
    return model


def step(rounds: int) -> Samples:
    """An epoch of the small MLP on four replicas."""
    if has.sessions:
        return {}
    with tfcompat.strategy_scope("cpu", replicas=4):
        ours = _with_step(models.network(), tf.reduce_mean)
        theirs = _with_step(models.network(), tfcompat.average_loss)
    rows = tf.data.Dataset.from_tensor_slices(models.table(512 * BATCH))
    data = rows.batch(BATCH, drop_remainder=True).cache().prefetch(2)

    def one(batch: Any) -> Any:
        return tfcompat.run_replica(lambda *parts: theirs.train_step(parts), batch=batch)

    def epoch() -> None:
        for batch in data:
            one(batch)

    one(next(iter(data)))
    calls = {
        "followed": lambda: tfcompat.fit_dataset(ours, data, verbose=0),
        "plain": tf.function(epoch),
    }
    for call in calls.values():
        call()
    contenders = {name: functools.partial(_epoch, call) for name, call in calls.items()}
    return interleaved(contenders, 3 * rounds)


def _epoch(call: Callable[[], Any]) -> dict[str, float]:
    return {"later": seconds(call)}


class _TracedError(tfcompat.TfCompatError):
    """Ends a call once its step has been traced."""


def _tracing(call: Callable[[], Any]) -> dict[str, float]:
    compile = runtime.compile

    def timed(*args: Any, **kwargs: Any) -> None:
        started = time.perf_counter()
        compile(*args, **kwargs)
        raise _TracedError(time.perf_counter() - started)

    try:
        with temporarily(runtime, compile=timed):
            call()
    except _TracedError as traced:
        return {"first": traced.args[0]}
    raise AssertionError("Nothing was traced.")


def tracing(rounds: int) -> Samples:
    """ResNet-50 on two replicas."""
    if has.sessions:
        return {}
    with tfcompat.strategy_scope("cpu", replicas=2):
        network = tf.keras.applications.ResNet50(weights=None, input_shape=(32, 32, 3), classes=10)
        ours, theirs = (_with_step(network, r) for r in (tf.reduce_mean, tfcompat.average_loss))
    x, y = np.zeros((4, 32, 32, 3), "float32"), np.arange(4)
    calls = {
        "followed": lambda: tfcompat.fit_dataset(ours, x, y, verbose=0),
        "plain": lambda: tfcompat.run_replica(lambda *b: theirs.train_step(b), batch=(x, y)),
    }
    return interleaved({n: functools.partial(_tracing, call) for n, call in calls.items()}, rounds)
