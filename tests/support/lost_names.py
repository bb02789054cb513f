"""Print the public names of a release that do not resolve, after the count of all."""

import functools
import importlib
import sys

import tfcompat
from tfcompat._tools.migrate import known_names


def public_names(line):
    return (name for name in known_names.names_on(line) if name.startswith("tf."))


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
