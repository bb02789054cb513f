"""``fit_dataset`` beside ``model.fit`` and a bare loop. Times are in seconds."""

from __future__ import annotations

import functools
import inspect
import time
from typing import Any, Callable, Mapping

import tensorflow as tf

import tfcompat
from benchmarks import by_hand, models
from benchmarks.timing import Contender, Samples, interleaved, seconds
from examples import classifier
from tfcompat._common.state import temporarily
from tfcompat._platform import seeds

ROWS, BATCH = 16_384, 32


class _Clock(tf.keras.callbacks.Callback):
    """Keeps the time of the last epoch."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.started = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.seconds = time.perf_counter() - self.started


class _Trainer:
    """One way to train one kind of model."""

    def __init__(self, fit: Any, build: Callable[[], Any], *data: Any, **options: Any) -> None:
        self._build, self._clock = build, _Clock()
        options = {"verbose": 0, "callbacks": [self._clock], **options}
        self._fit = lambda **more: fit(self._model, *data, **options, **more)

    def start(self) -> float:
        """The first call on a new model, of two epochs."""
        self._model = self._build()
        return seconds(self._fit, epochs=2)

    def first(self) -> dict[str, float]:
        tf.keras.backend.clear_session()
        return {"first": self.start()}

    def later(self) -> dict[str, float]:
        """A whole call of one epoch, and that epoch alone."""
        return {"later": seconds(self._fit), "steady": self._clock.seconds}


def _race(trainers: Mapping[str, _Trainer], rounds: int, *, bare: Any = None) -> Samples:
    """Time the first calls of the first two, and then the later calls of all."""
    firsts = interleaved({name: trainers[name].first for name in list(trainers)[:2]}, rounds)
    tf.keras.backend.clear_session()
    for trainer in trainers.values():
        trainer.start()
    contenders: dict[str, Contender] = {name: each.later for name, each in trainers.items()}
    if bare is not None:
        epoch = bare()
        epoch()
        contenders["bare loop"] = lambda: {"steady": seconds(epoch)}
    samples = interleaved(contenders, 3 * rounds)
    return {name: {**firsts.get(name, {}), **measured} for name, measured in samples.items()}


def _plain(model: Any, *data: Any, **options: Any) -> None:
    model.fit(*data, **options)


_FITS = {"model.fit": _plain, "tfcompat": tfcompat.fit_dataset}


def mlp(rounds: int) -> Samples:
    """The small MLP, where overhead is nearly all."""
    x, y = models.table(ROWS)
    trainers = {
        name + ", bar" * verbose: _Trainer(fit, models.mlp, x, y, batch_size=BATCH, verbose=verbose)
        for verbose in (0, 1)
        for name, fit in _FITS.items()
    }
    if "steps_per_execution" in inspect.signature(tf.keras.Model.compile).parameters:
        tuned = functools.partial(models.mlp, steps_per_execution=by_hand.GROUP)
        trainers["steps_per_execution"] = _Trainer(_plain, tuned, x, y, batch_size=BATCH)
    return _race(trainers, rounds, bare=lambda: by_hand.bare_epoch(models.mlp(), x, y, BATCH))


def conv(rounds: int) -> Samples:
    """The example's network, where arithmetic is nearly all."""
    x, y, *_ = classifier.load(None)
    trainers = {n: _Trainer(fit, models.conv, x, y, batch_size=128) for n, fit in _FITS.items()}
    return _race(trainers, rounds)


def portable(rounds: int) -> Samples:
    """Portable mode, for the MLP with dropout and for the example's network."""

    def in_mode(mode: bool, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if seeds.current() is None or seeds.is_portable() != mode:
                tfcompat.set_deterministic(0, portable=mode)
            return function(*args, **kwargs)

        return call

    work: dict[str, Any] = {
        "mlp": (functools.partial(models.mlp, dropout=0.2), models.table(ROWS), BATCH),
        "conv": (models.conv, classifier.load(None)[:2], 128),
    }
    trainers = {
        name + ", portable" * mode: _Trainer(
            in_mode(mode, tfcompat.fit_dataset), in_mode(mode, build), *data, batch_size=size
        )
        for name, (build, data, size) in work.items()
        for mode in (False, True)
    }
    # Each model stays in one mode, so the turns need not cost it its compiled steps.
    with temporarily(seeds, outdate_programs=lambda: None):
        return _race(trainers, rounds)
