"""Training in portable mode, beside the same outside it. Times are in seconds an epoch."""

from __future__ import annotations

import functools
from typing import Any, Callable

import tfcompat
from benchmarks import models
from benchmarks.timing import Samples, seconds
from examples import classifier


def _in_both_modes(rounds: int, build: Callable[[], Any], *data: Any, **options: Any) -> Samples:
    """One mode after the other, since a change of mode costs a model its compiled steps."""
    samples: Samples = {}
    for name, portable in (("ordinary", False), ("portable", True)):
        tfcompat.set_deterministic(0, portable=portable)
        epoch = functools.partial(seconds, tfcompat.fit_dataset, build(), *data, **options)
        samples[name] = {"first": [epoch()], "later": [epoch() for _ in range(rounds)]}
    return samples


def mlp(rounds: int) -> Samples:
    """The small model, with dropout."""
    build = functools.partial(models.mlp, dropout=0.2)
    return _in_both_modes(rounds, build, *models.table(16_384), verbose=0)


def conv(rounds: int) -> Samples:
    """The network of ``examples/classifier.py``."""
    x, y, *_ = classifier.load(None)
    return _in_both_modes(rounds, models.conv, x, y, batch_size=128, verbose=0)
