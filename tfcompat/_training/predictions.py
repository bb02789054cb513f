"""Join the outputs of a model's batches."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from tfcompat._errors import InputError
from tfcompat._input import composites
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import nest


def joined(batches: Sequence[Any]) -> Any:
    """One array for each output. As in Keras, it is ragged if its shape differs between batches."""
    return nest.map_structure(_joined, *batches)


def _joined(*parts: object) -> Any:
    if parts[0] is None:
        return None
    if isinstance(parts[0], composites.Composite):
        return composites.as_tensorflows(composites.joined(parts))
    arrays = [part if part.shape else np.atleast_1d(part) for part in map(np.asarray, parts)]
    shapes = {array.shape[1:] for array in arrays}
    if len(shapes) == 1:
        return np.concatenate(arrays)
    if len(set(map(len, shapes))) > 1:
        raise InputError(
            f"The batches gave outputs with different numbers of axes: {sorted(shapes)}. Give all "
            "batches the same axes, or predict each kind by itself."
        )
    last = max(axis for axis, sizes in enumerate(zip(*shapes), 1) if len(set(sizes)) > 1)
    values = [a.reshape(int(np.prod(a.shape[: last + 1])), *a.shape[last + 1 :]) for a in arrays]
    result = np.concatenate(values)
    for axis in range(last, 0, -1):
        lengths = [np.full(int(np.prod(array.shape[:axis])), array.shape[axis]) for array in arrays]
        result = runtime.ragged(result, np.cumsum(np.concatenate([[0], *lengths]), dtype="int64"))
    return result
