"""The state of the random streams, which a run needs to go on as if it had never stopped."""

from __future__ import annotations

import logging
import random
from typing import Any, Callable

import numpy as np

from tfcompat._checkpoints.archive import Archive
from tfcompat._common.state import state
from tfcompat._model_state import layer_paths
from tfcompat._platform import seeds
from tfcompat._platform.protocols import Model
from tfcompat._portable.draws import Clock

logger = logging.getLogger("tfcompat")

#: The attributes that say how much a dropout, noise, recurrent or attention layer draws.
_RATES = ("rate", "stddev", "dropout", "recurrent_dropout", "_dropout")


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


def warn_of_lost_draws(model: Model) -> None:
    """Warn if a resumed run cannot repeat the draws of its random layers.

    Outside portable mode, random layers draw from TensorFlow's generators, which start anew.
    """
    if seeds.current() is None or seeds.is_portable():
        return
    for _, layer in layer_paths.layers(model):
        rates = (getattr(layer, name, 0) for name in _RATES)
        if any(isinstance(rate, float) and rate > 0 for rate in rates):
            logger.warning(
                "The resumed run is not bit for bit the uninterrupted one, because the layer %s "
                "starts its random draws anew. Use set_deterministic(seed, portable=True).",
                layer.name,
            )
            return


def restorer(file: Archive) -> Callable[[], None]:
    """A function that puts the streams back. With another seed, the user wants other ones."""
    saved = file.manifest["random"]
    if saved is None or (saved["seed"], saved["streams"]) != (seeds.current(), seeds.VERSION):
        return lambda: logger.info("The checkpoint has another seed, so its draws do not go on.")
    python = (3, tuple(file["random/python"].tolist()), saved["python"])
    numpy: Any = ("MT19937", file["random/numpy"], *saved["numpy"])
    counts, count = dict(saved["counts"]), int(saved["elsewhere"])

    def restore() -> None:
        random.setstate(python)
        np.random.set_state(numpy)
        seeds.streams().counts.clear()
        seeds.streams().counts.update(counts)
        state.of(Clock).set(count)

    return restore
