"""Fetch into the cache what behave_as needs for a release. It changes no environment."""

from __future__ import annotations

import argparse
import sys

from tfcompat._releases import companions, names
from tfcompat._tools import children
from tfcompat._tools.cli.shared import print_json, print_table
from tfcompat._tools.environments.preparing import Preparation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "release", help="the release that your program was written for, such as 2.8"
    )
    parser.add_argument("--python", metavar="PATH", help="the environment that will run it")


def run(options: argparse.Namespace) -> int:
    python = children.interpreter(options.python) if options.python else sys.executable
    preparation = Preparation(names.earlier(options.release), python)
    plan, fetched = preparation.plan, preparation.missing
    preparation.fetch()
    rows = [
        (
            each.distribution,
            each.version,
            "fetched" if each in fetched else preparation.state_of(each),
        )
        for each in plan.companions
    ]
    if options.json:
        found = [dict(zip(("name", "version", "state"), row)) for row in rows]
        about = {"release": plan.named.line, "tensorflow": plan.installed}
        print_json({**about, "cache": str(companions.shelf()), "packages": found})
        return 0
    if rows:
        shown = [(name, "" if state == "installed" else pin, state) for name, pin, state in rows]
        print_table([("Package", "Version", "State"), *shown])
    print(f"TensorFlow {plan.installed} is ready to behave as {plan.named.line}.")
    return 0
