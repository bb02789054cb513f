"""``fit_dataset`` beside ``model.fit`` and a bare loop. Times are in seconds an epoch."""

from __future__ import annotations

import functools
import time
from typing import Any, Callable

import tensorflow as tf

import tfcompat
from benchmarks import by_hand, models
from benchmarks.timing import Contender, Samples, interleaved, seconds
from examples import classifier

ROWS, BATCH = 20_480, 32


class _Clock(tf.keras.callbacks.Callback):
    """Keeps the time of the last epoch."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.started = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.seconds = time.perf_counter() - self.started


def _plain(model: Any, *data: Any, **options: Any) -> None:
    model.fit(*data, **options)


def _calls(fit: Callable[..., Any], build: Callable[[], Any], *data: Any, **options: Any) -> Any:
    """On a new model: a first call of two epochs, a later call of one, and that epoch."""

    def measure() -> dict[str, float]:
        tf.keras.backend.clear_session()
        model, clock = build(), _Clock()
        call = functools.partial(fit, model, *data, **{"verbose": 0, **options}, callbacks=[clock])
        return {"first": seconds(call, epochs=2), "later": seconds(call), "steady": clock.seconds}

    return measure


def _bare(x: Any, y: Any) -> dict[str, float]:
    tf.keras.backend.clear_session()
    model, started = models.mlp(), time.perf_counter()
    epoch = by_hand.bare_epoch(model, x, y, BATCH)
    epoch()
    epoch()
    first, later = time.perf_counter() - started, seconds(epoch)
    return {"first": first, "later": later, "steady": later}


def _takes(option: str) -> bool:
    return option in tf.keras.Model.compile.__code__.co_varnames


def mlp(rounds: int) -> Samples:
    """The small MLP, where overhead is nearly all."""
    x, y = models.table(ROWS)
    contenders: dict[str, Contender] = {"bare loop": functools.partial(_bare, x, y)}
    for name, fit in (("model.fit", _plain), ("tfcompat", tfcompat.fit_dataset)):
        contenders[name] = _calls(fit, models.mlp, x, y, batch_size=BATCH)
        contenders[f"{name}, bar"] = _calls(fit, models.mlp, x, y, batch_size=BATCH, verbose=1)
    if _takes("steps_per_execution"):
        tuned = functools.partial(models.mlp, steps_per_execution=by_hand.GROUP)
        contenders["steps_per_execution"] = _calls(_plain, tuned, x, y, batch_size=BATCH)
    return interleaved(contenders, rounds)


def conv(rounds: int) -> Samples:
    """The example's network, where arithmetic is nearly all."""
    x, y, *_ = classifier.load(None)
    fits = {"model.fit": _plain, "tfcompat": tfcompat.fit_dataset}
    return interleaved(
        {name: _calls(fit, models.conv, x, y, batch_size=128) for name, fit in fits.items()},
        2 * rounds,
    )


def portable(rounds: int) -> Samples:
    """Portable mode, for the MLP with dropout and for the example's network."""
    images, labels, *_ = classifier.load(None)
    work: dict[str, Any] = {
        "mlp": (functools.partial(models.mlp, dropout=0.2), models.table(ROWS), BATCH),
        "conv": (models.conv, (images, labels), 128),
    }

    def measure(name: str, mode: bool) -> Any:
        build, data, batch_size = work[name]
        tfcompat.set_deterministic(0, portable=mode)
        return _calls(tfcompat.fit_dataset, build, *data, batch_size=batch_size)()

    return interleaved(
        {
            name + ", portable" * mode: functools.partial(measure, name, mode)
            for name in work
            for mode in (False, True)
        },
        rounds,
    )
