"""Checks of simple arguments, shared so that their messages read alike."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

from tfcompat._errors import InputError


def is_integer(value: object) -> bool:
    """Accept Python's and NumPy's integers, but not booleans."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def count(name: str, value: Any, minimum: int = 1) -> int:
    """Return the argument ``name`` as an ``int``."""
    if not is_integer(value) or value < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    return int(value)


def optional_count(name: str, value: object) -> int | None:
    """Like :func:`count`, for an argument that may be ``None``."""
    return None if value is None else count(name, value)


def optional_steps(name: str, value: Any) -> int | None:
    """Like :func:`optional_count`. Scripts compute steps with ``np.ceil``, which gives a float."""
    is_whole = (
        isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer()
    )
    return optional_count(name, int(value) if is_whole else value)


def optional_flag(name: str, value: object) -> bool | None:
    """``True``, ``False`` or ``None``."""
    if value not in (None, True, False):
        raise InputError(f"{name} must be True, False or None, not {value!r}.")
    return None if value is None else bool(value)
