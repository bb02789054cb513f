"""Print the public names of a release that do not resolve, after the count of all."""

import functools
import importlib
import sys
from pathlib import Path

import tfcompat
from tfcompat._releases import LINES

LISTED = Path(__file__).parents[1] / "fixtures" / "public_names.txt"


def public_names(line):
    for row in LISTED.read_text().splitlines():
        module, first, last, *names = row.split()
        if LINES.index(first) <= LINES.index(line) <= LINES.index(last):
            yield from (f"{module}.{name}" for name in names)


def main(line):
    tfcompat.behave_as(line)
    tf, lost = importlib.import_module("tensorflow"), []
    for name in sorted(public_names(line)):
        try:
            functools.reduce(getattr, name.split(".")[1:], tf)
        except AttributeError:
            lost.append(name)
    print(len(list(public_names(line))), *lost)


if __name__ == "__main__":
    main(sys.argv[1])
