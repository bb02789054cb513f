"""A script of each era, as a diff: ``-`` is what was there, and ``+`` what migrate must write."""

from pathlib import Path

ERAS = sorted(path.stem for path in Path(__file__).parent.glob("*.diff"))


def sides(diff):
    """The text before and after."""
    lines = diff.splitlines(True)
    return ["".join(n[1:] or n for n in lines if n[0] != other) for other in "+-"]


def era(name):
    return sides((Path(__file__).parent / f"{name}.diff").read_text())
