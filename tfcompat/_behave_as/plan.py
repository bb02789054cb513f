"""Decide what it takes for an installed release to behave as a named one, without importing it."""

from __future__ import annotations

import difflib
from typing import Iterable, Mapping, NamedTuple

from tfcompat._behave_as.report import BehaviorReport
from tfcompat._errors import InputError, TensorFlowNotFoundError, UnsupportedError
from tfcompat._platform.packages import Distribution
from tfcompat._platform.versions import line_of, major_minor, same_line
from tfcompat._releases import DISTRIBUTIONS, KERAS2_LINES, LINES, Release, companions
from tfcompat._releases.changes import CHANGES, Change


class Plan(NamedTuple):
    """A named release on an installed one."""

    named: Release
    #: The version of TensorFlow.
    installed: str
    without: frozenset[str]

    @property
    def is_native(self) -> bool:
        """Whether the named release is the installed one."""
        return same_line(self.named.line, self.installed)

    @property
    def between(self) -> list[Change]:
        """The changes that came after the named release, and that the installed one has."""
        return [] if self.is_native else [each for each in CHANGES.values() if self._lies(each)]

    def _lies(self, change: Change) -> bool:
        return change.is_in(line_of(self.installed)) and change.came_after(self.named.line)

    @property
    def undone(self) -> frozenset[str]:
        """The names of the changes to undo."""
        return frozenset(change.name for change in self.between) - self.without

    @property
    def companions(self) -> list[companions.Companion]:
        """The packages that it may take from the cache."""
        return [] if self.is_native else companions.of(self.named.line, line_of(self.installed))

    @property
    def keras(self) -> str:
        """The package that holds the code of ``tf.keras``."""
        return companions.inner_keras(self.named.line, line_of(self.installed))

    def report(self) -> BehaviorReport:
        """Tell the user."""
        undone = tuple(each for each in self.between if each.name not in self.without)
        kept = tuple(each for each in self.between if each.name in self.without)
        return BehaviorReport(self.named.line, self.installed, undone, kept)


def known_changes(names: Iterable[str]) -> frozenset[str]:
    """Check names against the catalogue. A change from a report stands for its name."""
    given = [names] if isinstance(names, (str, Change)) else list(names)
    found = frozenset(each.name if isinstance(each, Change) else each for each in given)
    single = [name for name, change in CHANGES.items() if not change.is_of_keras3]
    for name in sorted(map(str, found - set(single))):
        if name in CHANGES:
            raise InputError(
                f"{name!r} cannot be left out alone, since behave_as runs Keras 2 itself. To move "
                "to Keras 3, use tfcompat migrate."
            )
        near = "".join(f" Did you mean {n!r}?" for n in difflib.get_close_matches(name, single, 1))
        raise InputError(f"No change is called {name!r}.{near} Choose from: {' '.join(single)}")
    return found


def installed_tensorflow(packages: Mapping[str, Distribution]) -> str:
    """The version of TensorFlow among these packages."""
    for name in DISTRIBUTIONS:
        if name in packages:
            return packages[name].version
    raise TensorFlowNotFoundError("TensorFlow is not installed. Install it: pip install tensorflow")


def make(named: Release, installed: str, without: frozenset[str] = frozenset()) -> Plan:
    """Make the plan, or tell why there can be none."""
    plan = Plan(named, installed, without)
    if major_minor(named.line) > major_minor(installed):
        raise UnsupportedError(
            f"TensorFlow {installed} cannot behave as the later {named.line}. Upgrade it (pip "
            f'install "tensorflow>={named.line}"), or name {line_of(installed)} or an earlier one.'
        )
    if not plan.is_native and named.line not in KERAS2_LINES:
        pin = f"keras=={named.pinned()['keras']}" if named.line in LINES else "keras==VERSION"
        raise UnsupportedError(
            f"TensorFlow can behave as the releases up to {KERAS2_LINES[-1]}. From then on Keras "
            f"is a package of its own, so install the Keras of {named.line}: pip install {pin}"
        )
    return plan
