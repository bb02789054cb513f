"""Print the tested constraints for a release."""

from __future__ import annotations

import argparse

from tfcompat._releases import constraints, names
from tfcompat._tools.cli.shared import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("release", help="such as 2.8, 2.8.4, v2.8, latest or 2.22-tf_keras")
    parser.add_argument(
        "--cpu", action="store_true", help="name the smaller tensorflow-cpu, where there is one"
    )


def run(options: argparse.Namespace) -> int:
    release = names.one(options.release)
    text = constraints.text_of(release, options.cpu)
    if options.json:
        pins = [line for line in text.splitlines() if not line.startswith("#")]
        about = {"release": release.name, "tensorflow": release.version, "python": release.python}
        print_json({**about, "tested_on": constraints.PLATFORM, "pins": pins})
    else:
        print(text, end="")
    return 0
