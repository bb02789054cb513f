"""Find the cell that is missing or is text among numbers, and say where it stands."""

from __future__ import annotations

import contextlib
from numbers import Integral
from typing import Any

import numpy as np

from tfcompat._errors import InputError


def of_one_kind(array: np.ndarray, name: str, column: object = None) -> np.ndarray:
    """An array of Python objects as one of numbers. One that is all text stays as it is."""
    kinds = set(map(type, array.flat))
    if kinds and all(issubclass(kind, (str, bytes)) for kind in kinds):
        return array
    if all(map(_is_number, kinds)):
        is_whole = bool(kinds) and all(issubclass(kind, Integral) for kind in kinds)
        with contextlib.suppress(OverflowError):
            return array.astype("int64" if is_whole else "float64")
        return array.astype("float64")
    if any(issubclass(kind, (list, tuple, np.ndarray)) for kind in kinds):
        raise not_an_array(name, "its rows are sequences of different lengths")
    is_text = np.frompyfunc(lambda cell: isinstance(cell, (str, bytes)), 1, 1)(
        array.ravel()
    ).astype(bool)
    is_numeric = np.array([_reads_as_number(cell) for cell in array.flat])
    # Where a file's column has one word in it, its numbers are read as text too.
    among_text = (is_text & ~is_numeric).sum() > is_numeric.sum()
    wrong = ~is_text if among_text else ~is_numeric & (is_text | ~_numbers_in(array))
    at = int(np.argmax(wrong if wrong.any() else is_text))
    raise InputError(
        f"{name} has {_placed(array, at, column)}, among {'text' if among_text else 'numbers'}. "
        "Fill in or drop what is missing, and give each array only numbers or only text."
    )


def first_text(array: np.ndarray, column: object = None) -> str:
    """The first cell of an array of text that does not even read as a number, and its place."""
    words = (at for at, cell in enumerate(array.flat) if not _reads_as_number(cell))
    return _placed(array, next(words, 0), column)


def has_numbers_as_text(array: np.ndarray) -> bool:
    """Whether most of the first cells of an array of text read as numbers."""
    return bool(np.mean([_reads_as_number(cell) for cell in array.flat[:100]]) >= 0.5)


def not_an_array(name: str, cause: object) -> InputError:
    """The error for what NumPy cannot hold in one array."""
    return InputError(
        f"{name} is not an array of numbers or strings with rows of one length: {cause}"
    )


def _is_number(kind: type) -> bool:
    return hasattr(kind, "__float__") and not issubclass(kind, (str, bytes, np.ndarray))


def _numbers_in(array: np.ndarray) -> np.ndarray:
    return np.array([_is_number(type(cell)) for cell in array.flat])


def _reads_as_number(cell: Any) -> bool:
    # NaN does not count: in a column of text, pandas puts it for what is missing.
    try:
        return not np.isnan(float(cell))
    except (TypeError, ValueError):
        return False


def _placed(array: np.ndarray, at: int, column: object) -> str:
    row, *others = map(int, np.unravel_index(at, array.shape or (1,)))
    if column is None:
        column = others[0] if len(others) == 1 else tuple(others) or None
    cell = repr(array.flat[at])[:60]
    return f"{cell} in {'' if column is None else f'column {column!r}, '}row {row}"
