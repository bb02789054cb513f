"""tfcompat beside plain and tuned Keras, in seconds a call. These fill the table in the docs."""

from __future__ import annotations

import functools
from typing import Any, Callable, Mapping

import numpy as np
import tensorflow as tf

import tfcompat
from benchmarks import models
from benchmarks.timing import Samples, interleaved, seconds

ROWS, BATCH, REPLICAS = 16_384, 32, 4
#: For each contender, what it adds to ``compile``.
_COMPILED: dict[str, Any] = {"tfcompat": {}, "plain": {}, "tuned": {"steps_per_execution": 64}}
#: Where tuning would not help, or would hide batches from a callback.
_UNTUNED: dict[str, Any] = {"tfcompat": {}, "plain": {}}
_OURS: dict[str, Any] = {
    "fit": tfcompat.fit_dataset,
    "evaluate": tfcompat.evaluate_dataset,
    "predict": tfcompat.predict_dataset,
}


class _Watcher(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        pass


def _method(who: str, model: Any, name: str) -> Callable[..., Any]:
    return functools.partial(_OURS[name], model) if who == "tfcompat" else getattr(model, name)


def _later_calls(
    rounds: int,
    build: Callable[..., Any],
    *data: Any,
    method: str = "fit",
    replicas: int = 1,
    compiled: Mapping[str, Any] = _COMPILED,
    **options: Any,
) -> Samples:
    def contender(who: str) -> Callable[[], dict[str, float]]:
        with tfcompat.strategy_scope("cpu", replicas=replicas):
            call = _method(who, build(**compiled[who]), method)
        call(*data, verbose=0, **options)
        return lambda: {"seconds": seconds(call, *data, verbose=0, **options)}

    return interleaved({who: contender(who) for who in compiled}, rounds)


def _rows(count: int = ROWS) -> Any:
    return tf.data.Dataset.from_tensor_slices(models.table(count)).batch(BATCH).cache().prefetch(2)


def _images(rounds: int, build: Callable[..., Any], side: int, batches: int) -> Samples:
    x = np.random.rand(64, side, side, 3).astype("float32")
    data = tf.data.Dataset.from_tensors((x, np.arange(64) % 10)).repeat(batches).prefetch(2)
    return _later_calls(rounds, functools.partial(build, side), data)


def _first_calls(rounds: int) -> Samples:
    def first_call(who: str) -> dict[str, float]:
        with tfcompat.strategy_scope("cpu", replicas=REPLICAS):
            model = models.deep(10)
        data = models.table(2 * BATCH)
        return {"seconds": seconds(_method(who, model, "fit"), *data, verbose=0)}

    return interleaved({who: functools.partial(first_call, who) for who in _UNTUNED}, rounds)


def table(rounds: int) -> dict[str, Samples]:
    """Each row's samples, by its title."""
    tfcompat.get_strategy("cpu", replicas=REPLICAS)
    mlp = functools.partial(_later_calls, rounds, models.mlp)
    return {
        "Small model, arrays": mlp(*models.table(ROWS)),
        "Small model, Dataset": mlp(_rows()),
        "The same with `class_weight`": mlp(_rows(), class_weight={n: n + 1.0 for n in range(10)}),
        "The same on 4 replicas": mlp(_rows(ROWS // 4), replicas=REPLICAS),
        "The same with a callback for each batch": mlp(
            _rows(ROWS // 4), callbacks=[_Watcher()], compiled=_UNTUNED
        ),
        "Evaluation": mlp(_rows(), method="evaluate"),
        "Prediction": mlp(_rows(), method="predict"),
        "Large images, little arithmetic": _images(rounds, models.pooled, 224, 20),
        "Convolutions": _images(rounds, models.convolutional, 64, 20),
        "First call on 4 replicas": _first_calls(rounds),
    }
