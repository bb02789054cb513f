"""The checks of ``doctor --verify``. Each trains small models, and measures a difference."""

from __future__ import annotations

import math
import os
import time
from typing import Any, Callable, Sequence
from unittest import mock

import numpy as np

import tfcompat
from tfcompat._platform import kernels
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Model
from tfcompat._platform.runtime_base import Feature
from tfcompat._platform.tf import tf
from tfcompat._tools.doctor import figures
from tfcompat._tools.doctor.hardware import Devices, Hardware
from tfcompat._tools.doctor.verification import Verdict

_layers = tf.keras.layers
_CROSS_ENTROPY = "sparse_categorical_crossentropy"
#: What rounding may add up to. A TPU multiplies in bfloat16.
_TOLERANCE, _ON_A_TPU = 1e-4, 5e-2
#: The time of a step as a multiple of ``fit``'s. The margin is for the noise of a busy machine.
_SLOWEST = 1.25
_TIMED_STEPS = 128


class Trials:
    """Each check is the method of its name."""

    def __init__(self, hardware: Hardware, folder: str) -> None:
        self._hardware, self._folder = hardware, folder

    def run(self, name: str) -> Verdict:
        """One check, from a clean start."""
        _restart(0)
        return getattr(self, name)()

    def fit(self) -> Verdict:
        """Two epochs, each with a short last batch."""
        one, (x, y) = self._hardware.one, _images(8 * 3 + 5)
        with kernels.full_precision():
            theirs, ours = (_convolutional(one, normalised=True) for _ in range(2))
            ours.set_weights(theirs.get_weights())
            options: dict[str, Any] = {"batch_size": 8, "epochs": 2, "shuffle": False}
            expected = _results(theirs, _plain_fit(theirs, x, y, **options))
            found = _results(ours, _fit(one, ours, x, y, **options))
        return _within(_difference(found, expected), one)

    def short_batch(self) -> Verdict:
        """The last batch does not divide among the replicas, except on a TPU, where it must."""
        several = self._hardware.several
        return self._as_one_device(_CROSS_ENTROPY, several.replicas + (not several.are_tpu))

    def coupled_loss(self) -> Verdict:
        """The loss is no mean over the rows, so it cannot be put together from those of shards."""
        return self._as_one_device(_dice, 0)

    def _as_one_device(self, loss: object, more_rows: int) -> Verdict:
        one, several = self._hardware.one, self._hardware.several
        if several.replicas == 1:
            return Verdict("skipped", "there is one replica", several.name)
        x, y = _images(2 * 4 * several.replicas + more_rows)
        targets = y if isinstance(loss, str) else np.eye(3, dtype="float32")[y]
        with kernels.full_precision():
            models = [_convolutional(devices, loss=loss) for devices in (one, several)]
            start, results = models[0].get_weights(), []
            models[1].set_weights(start)
            for devices, model in zip((one, several), models):
                history = _fit(
                    devices, model, x, targets, batch_size=4 * several.replicas, shuffle=False
                )
                # Beside the weights themselves, a wrong update would look small.
                moved = [np.ravel(now - then) for now, then in zip(model.get_weights(), start)]
                results.append([history.history["loss"], np.concatenate(moved)])
        return _within(_difference(results[1], results[0]), several)

    def seed(self) -> Verdict:
        """With initial weights, shuffling and dropout."""
        chosen, runs = self._hardware.chosen, []
        x, y = _images(4 * 4 * chosen.replicas)
        start = None
        for _ in range(2):
            _restart(1)
            model = _convolutional(chosen, normalised=not chosen.are_tpu, dropout=0.3)
            if chosen.are_tpu:  # A remote host keeps its initializers' kernels, and their state.
                start = start or model.get_weights()
                model.set_weights(start)
            runs.append(_results(model, _fit(chosen, model, x, y, batch_size=4 * chosen.replicas)))
        return _within(_difference(*runs), chosen, 0)

    def portable(self) -> Verdict:
        """The figures come from the same training in NumPy."""
        chosen = self._hardware.chosen
        if runtime.obstacle(Feature.PORTABLE_MODE, chosen.strategy):
            return Verdict("skipped", "this release has no portable mode on a TPU", chosen.name)
        if chosen.are_tpu and figures.BATCH % chosen.replicas:
            return Verdict("skipped", "its batches do not divide among the cores", chosen.name)
        _restart(figures.SEED, portable=True)
        model = _dense(chosen, tf.keras.optimizers.SGD, 0.05, momentum=0.9)
        x, y = figures.data()
        history = _fit(chosen, model, x, y, batch_size=figures.BATCH, epochs=len(figures.LOSSES))
        found = [history.history["loss"], *figures.summary(model.get_weights())]
        return _within(_difference(found, [figures.LOSSES, *figures.WEIGHTS]), chosen)

    def checkpoint(self) -> Verdict:
        """A new model goes on from the file as the saved one does, with its optimizer's state."""
        chosen, path = self._hardware.chosen, os.path.join(self._folder, "checkpoint")
        if runtime.obstacle(Feature.CHECKPOINTS, chosen.strategy):
            return Verdict("skipped", "this release has no checkpoints on a TPU", chosen.name)
        _restart(0, portable=True)
        x, y = _rows(4 * 4 * chosen.replicas)

        def epoch(model: Model) -> list[Any]:
            return _results(model, _fit(chosen, model, x, y, batch_size=4 * chosen.replicas))

        saved, loaded = (_dense(chosen, tf.keras.optimizers.Adam, 0.01) for _ in range(2))
        epoch(saved)
        tfcompat.save_checkpoint(saved, path)
        expected = epoch(saved)
        tfcompat.load_checkpoint(loaded, path)
        return _within(_difference(epoch(loaded), expected), chosen, 0)

    def speed(self) -> Verdict:
        """Time training against plain ``fit``.

        On one device, since plain ``fit`` fails on several in many releases.
        """
        one = self._hardware.one
        x, y = _rows(32 * _TIMED_STEPS)
        theirs, ours = (_dense(one, tf.keras.optimizers.SGD, 0.01) for _ in range(2))
        rounds = [
            (
                _microseconds(lambda: _fit(one, ours, x, y, batch_size=32)),
                _microseconds(lambda: _plain_fit(theirs, x, y, batch_size=32)),
            )
            for _ in range(4)  # The first one traces.
        ]
        best, plain = map(min, zip(*rounds))
        detail = f"{best:.0f} microseconds a step, and model.fit takes {plain:.0f}"
        status = "ok" if best / plain <= _SLOWEST else "failed"
        return Verdict(status, detail, one.name, best / plain, _SLOWEST)


def _restart(seed: int, portable: bool = False) -> None:
    tf.keras.backend.clear_session()
    tfcompat.set_deterministic(seed, portable=portable)


def _rows(count: int) -> list[np.ndarray]:
    return [np.resize(each, (count, *each.shape[1:])) for each in figures.data()]


def _images(rows: int) -> tuple[np.ndarray, np.ndarray]:
    x = np.random.RandomState(0).normal(size=(rows, 6, 6, 2)).astype("float32")
    return x, x.reshape(rows, -1)[:, :3].argmax(1)


def _convolutional(
    devices: Devices, loss: object = _CROSS_ENTROPY, normalised: bool = False, dropout: float = 0
) -> Any:
    with tfcompat.strategy_scope(devices.strategy):
        body = [_layers.InputLayer((6, 6, 2)), _layers.Conv2D(8, 3, activation="tanh")]
        body += [_layers.BatchNormalization()] if normalised else []
        body += [_layers.Flatten(), _layers.Dropout(dropout)]
        model = tf.keras.Sequential([*body, _layers.Dense(3, "softmax")])
        model.compile(tf.keras.optimizers.SGD(0.1, momentum=0.9), loss)
    return model


def _dense(devices: Devices, optimizer: Callable[..., Any], rate: float, **settings: float) -> Any:
    """The model of ``figures``."""
    with tfcompat.strategy_scope(devices.strategy):
        body = [_layers.InputLayer((8,))]
        for dropout in figures.DROPOUT:
            body += [_layers.Dense(16, "relu"), _layers.Dropout(dropout)]
        model = tf.keras.Sequential([*body, _layers.Dense(3, "softmax")])
        model.compile(optimizer(rate, **settings), _CROSS_ENTROPY)
    return model


def _dice(truth: Any, predicted: Any) -> Any:
    overlap, total = tf.reduce_sum(truth * predicted, 0), tf.reduce_sum(truth + predicted, 0)
    return 1 - tf.reduce_mean((2 * overlap + 1) / (total + 1))


def _fit(devices: Devices, model: Model, *data: Any, **options: Any) -> Any:
    with tfcompat.strategy_scope(devices.strategy):
        return tfcompat.fit_dataset(model, *data, **{"verbose": 0, **options})


def _plain_fit(model: Any, *data: Any, **options: Any) -> Any:
    # Early releases would take ``TF_CONFIG`` as an order to train with the other workers.
    with mock.patch.dict(os.environ):
        os.environ.pop("TF_CONFIG", None)
        return model.fit(*data, verbose=0, **options)


def _results(model: Any, history: Any) -> list[Any]:
    return [history.history["loss"], np.concatenate([np.ravel(w) for w in model.get_weights()])]


def _microseconds(train: Callable[[], Any]) -> float:
    started = time.perf_counter()
    train()
    return (time.perf_counter() - started) / _TIMED_STEPS * 1e6


def _difference(found: Sequence[Any], expected: Sequence[Any]) -> float:
    """The largest, relative to the largest value of its kind. NaN if nothing was learnt."""
    pairs = zip(found, expected)
    with np.errstate(all="ignore"):
        return float(np.max([np.abs(np.subtract(a, b)).max() / np.abs(b).max() for a, b in pairs]))


def _within(difference: float, devices: Devices, limit: float | None = None) -> Verdict:
    if limit is None:
        limit = _ON_A_TPU if devices.are_tpu else _TOLERANCE
    if not math.isfinite(difference):
        return Verdict("failed", "the weights did not move, or are not finite", devices.name)
    detail = f"differs by {difference:.1e}" if difference else "identical"
    detail += f" (limit {limit:.0e})" * bool(limit)
    return Verdict(
        "ok" if difference <= limit else "failed", detail, devices.name, difference, limit
    )
