"""The state of the random streams, which a run needs to go on as if it had never stopped."""

from __future__ import annotations

import logging
import random
from typing import Any, Callable

import numpy as np

from tfcompat._backend import seeds
from tfcompat._common.state import state
from tfcompat._engine.portable.draws import Clock

logger = logging.getLogger("tfcompat")


def save(arrays: dict[str, np.ndarray]) -> dict[str, Any] | None:
    """Describe the streams, and add the generators' words to ``arrays``."""
    if seeds.current() is None:
        return None
    _, python, python_gauss = random.getstate()
    numpy: Any = np.random.get_state()
    arrays["random/python"], arrays["random/numpy"] = np.array(python, "uint32"), numpy[1]
    return {
        "streams": seeds.VERSION,
        "seed": seeds.current(),
        "portable": seeds.is_portable(),
        "counts": dict(seeds.streams().counts),
        "elsewhere": state.of(Clock).get(),
        "python": python_gauss,
        "numpy": list(numpy[2:]),
    }


def restorer(saved: dict[str, Any] | None, arrays: dict[str, np.ndarray]) -> Callable[[], None]:
    """A function that puts the streams back. With another seed, the user wants other ones."""
    if saved is None or (saved["seed"], saved["streams"]) != (seeds.current(), seeds.VERSION):
        return lambda: logger.info("The checkpoint has another seed, so its draws do not go on.")
    python = (3, tuple(arrays["random/python"].tolist()), saved["python"])
    numpy: Any = ("MT19937", arrays["random/numpy"], *saved["numpy"])
    counts, count = dict(saved["counts"]), int(saved["elsewhere"])

    def restore() -> None:
        random.setstate(python)
        np.random.set_state(numpy)
        seeds.streams().counts.clear()
        seeds.streams().counts.update(counts)
        state.of(Clock).set(count)

    return restore
