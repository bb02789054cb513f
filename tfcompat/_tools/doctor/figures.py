"""What an MLP must come to in portable mode, after 100 steps of SGD with momentum.

The figures are those of ``tests/support/portable/in_numpy.py``, which trains in float64 without
TensorFlow and without tfcompat. A test holds them equal.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

SEED, BATCH, DROPOUT = 42, 16, (0.3, 0.5)
#: The loss of each epoch.
LOSSES = (
    1.1606684,
    0.94090918,
    0.80306724,
    0.7060714,
    0.51658837,
    0.49905634,
    0.45719244,
    0.48745992,
    0.30629772,
    0.44827584,
)
#: The ``summary`` of the final weights.
WEIGHTS = (
    (0.32020948, 0.16945309, 0.26249797, 0.11220713, 0.35015649, 0.46406656),
    (-0.42579002, 0.47143215, -0.021472883),
)


def data() -> tuple[np.ndarray, np.ndarray]:
    """Make ten whole batches."""
    x = np.random.RandomState(0).normal(size=(160, 8)).astype("float32")
    return x, x[:, :3].argmax(1)


def summary(weights: Sequence[Any]) -> list[Any]:
    """The mean size of each tensor's entries, and the first row of the last kernel."""
    return [[np.abs(each).mean() for each in weights], weights[-2][0]]
