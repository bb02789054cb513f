"""Notice whole numbers, such as ids, that a cast would change."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfcompat._common.notices import warn_once
from tfcompat._errors import InputError

#: By the name of a float type, the size up to which it holds every whole number.
_EXACT = {"bfloat16": 2**8, "float16": 2**11, "float32": 2**24, "float64": 2**53}


def safe_range(given: Any, dtype: Any) -> tuple[int, int] | None:
    """Where a cast from NumPy's ``given`` keeps whole numbers; ``None`` if that is everywhere."""
    given = np.dtype(given)
    if given.kind not in "iuf" or not (dtype.is_floating or dtype.is_integer):
        return None
    if given.kind == "f" and dtype.is_floating:  # Only doubles stand in for large integers.
        return (-_EXACT["float32"], _EXACT["float32"]) if given == np.float64 else None
    if dtype.is_floating:
        lowest, highest = -_EXACT[dtype.name], _EXACT[dtype.name]
    else:
        lowest, highest = int(dtype.min), int(dtype.max)
    if given.kind != "f" and lowest <= np.iinfo(given).min and np.iinfo(given).max <= highest:
        return None
    return lowest, highest


def first_changed(array: np.ndarray, dtype: Any) -> int | None:
    """The first whole number in the array that TensorFlow's ``dtype`` cannot hold."""
    bounds = safe_range(array.dtype, dtype)
    if bounds is None or not array.size:
        return None
    lowest, highest = bounds
    if float(array.min()) > lowest and float(array.max()) < highest:
        return None
    array = np.asarray(array)  # Only now are the values of a held column fetched.
    large = array[(array < lowest) | (array > highest)]
    if array.dtype.kind == "f":
        large = large[(large == np.floor(large)) & (np.abs(large) <= _EXACT["float64"])]
    if dtype.is_floating:
        with np.errstate(all="ignore"):
            cast = large.astype("float64").astype(dtype.as_numpy_dtype)
            large = large[cast.astype("float64").astype(large.dtype) != large]
    return int(large[0]) if large.size else None


def check(array: np.ndarray, dtype: Any, refuse: bool = False) -> None:
    """Warn of a rounded number, as ``fit`` takes it too. One that would wrap around is refused."""
    number = first_changed(array, dtype)
    if number is None:
        return
    if dtype.is_integer:
        raise InputError(
            f"The integer {number} does not fit in the model's input of {dtype.name}. Give the "
            'Input dtype="int64".'
        )
    problem = (
        f"The integer {number} would be rounded by its cast to {dtype.name}. If these are ids, "
        'keep them in an integer array of their own, and give its Input dtype="int32" or "int64". '
        "If they are amounts, scale them down."
    )
    if refuse and array.dtype.kind != "f":
        raise InputError(problem)
    warn_once(problem, about=f"rounding to {dtype.name}")
