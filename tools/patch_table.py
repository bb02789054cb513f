"""The tables of ``docs/patches.md``, from the registry of patches."""

from __future__ import annotations

import itertools

from tfcompat._platform.capabilities import capabilities_of
from tfcompat._platform.patching.catalogue import PATCHES, AnyPatch
from tfcompat._platform.patching.declarations import Span
from tfcompat._releases import RELEASES, Release


def applies_on(patch: AnyPatch, release: Release) -> bool:
    """Whether the patch is for this release, with the Keras of its pins."""
    keras = release.version if release.legacy_keras else release.pinned().get("keras")
    return patch.value.is_for(capabilities_of(release.version, keras or release.version))


def _lines(patch: AnyPatch) -> str:
    if all(applies_on(patch, release) for release in RELEASES):
        return "all"
    plain = [release for release in RELEASES if not release.legacy_keras]
    runs = itertools.groupby(plain, lambda release: applies_on(patch, release))
    names = [[release.name for release in run] for applies, run in runs if applies]
    ranges = [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in names]
    legacy = any(release.legacy_keras and applies_on(patch, release) for release in RELEASES)
    return ", ".join(ranges + ["`tf_keras`"] * legacy)


def _row(patch: AnyPatch) -> str:
    declared = patch.value
    targets = ", ".join(f"`{target.replace(':', '.')}`" for target in declared.targets)
    note = "added" if declared.adds else declared.classes.value
    cells = (f"`{patch.name}`", targets + f" ({note})" * bool(note), _lines(patch), declared.reason)
    return f"| {' | '.join(cells)} |"


def tables() -> list[str]:
    """One table for each span of time."""
    lines = []
    for span in Span:
        lines += ["", f"## {span.value}", "", "| Patch | Targets | Lines | Reason |"]
        lines += ["| --- | --- | --- | --- |"]
        lines += [_row(patch) for patch in PATCHES if patch.value.span is span]
    return [*lines, ""]
