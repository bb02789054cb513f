"""``behave_as``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable

if TYPE_CHECKING:
    from tfcompat._behave_as.report import BehaviorReport


def behave_as(release: str, *, without: Iterable[str] = ()) -> BehaviorReport:
    """Make the installed TensorFlow behave as an earlier release, for the rest of the process.

    Call it before anything imports TensorFlow or Keras. The program, the libraries that it imports
    and its child processes then get that release's names, defaults and random numbers. It uses
    packages that are installed, or that ``tfcompat prepare RELEASE`` has fetched, and never reaches
    a package index. Naming the installed release changes nothing.

    Args:
        release: The release that the program was written for, from ``"1.13"`` to ``"2.15"``. An
            earlier 1.x counts as 1.13.
        without: Names of changes that are not to be undone, so that you can modernise a program
            one step at a time. The page "What changed between releases" lists them.

    Returns:
        A report that you can print. Its ``changes`` are those that were undone, and ``without``
        those that were left out. Each has a ``name``, a ``release``, a ``summary`` and a ``link``.

    Raises:
        InputError: The release or a name in ``without`` is unknown.
        UnsupportedError: The release is later than the installed one, TensorFlow is already
            imported, another release was named before, or a package is missing.
        TensorFlowNotFoundError: TensorFlow is not installed.
    """
    from tfcompat._behave_as import switch

    return switch.behave_as(release, without)
