"""Show what is installed, what is broken, and the command that mends it."""

from __future__ import annotations

import argparse
import sys

from tfcompat._tools import children
from tfcompat._tools.cli.shared import amount, print_json, print_table
from tfcompat._tools.doctor.diagnosis import CHECKS, Diagnosis, examine, on_windows

_FACTS = ("python", "executable", "platform", "tensorflow", "keras", "devices", "paths")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--python", metavar="PATH", help="examine another environment")
    parser.add_argument(
        "--timeout",
        type=amount,
        default=120,
        metavar="SECONDS",
        help="when to call it a hang (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> int:
    python = children.interpreter(options.python) if options.python else sys.executable
    found = examine(python, options.timeout)
    if options.json:
        facts = {name: found.facts.get(name) for name in (*_FACTS, "determinism", "packages")}
        rest = {"checks": found.checks, "causes": found.causes, "remedy": found.remedy}
        skipped = found.facts.get("skipped", {})
        print_json({"ok": found.healthy, **facts, **rest, "skipped": skipped})
    else:
        _show(found)
    return int(not found.healthy)


def _show(found: Diagnosis) -> None:
    facts, packages = found.facts, found.facts["packages"]
    installed = ", ".join(f"{name} {packages[name]}" for name in facts["providers"])
    rows = [
        ("Python", f"{facts['python']} on {facts['platform']} ({facts['executable']})"),
        ("TensorFlow", installed or facts.get("tensorflow", "none")),
        ("Keras", facts.get("keras") or packages.get("keras", "not loaded")),
        ("NumPy", packages.get("numpy", "none")),
        ("Devices", ", ".join(facts.get("devices", ["not known"]))),
    ]
    print_table(rows)
    if "paths" in facts:
        print()
        print_table(list(facts["paths"].items()))
        print("\nDeterminism covers:", *facts["determinism"]["applied"], sep="\n  - ")
        print("It does not cover:", *facts["determinism"]["not_covered"], sep="\n  - ")
    print()
    print_table(
        [
            ("FAILED" if error else "ok", CHECKS[name] + (f": {error}" if error else ""))
            for name, error in found.checks.items()
        ]
        + [("skipped", f"{CHECKS[n]}: {why}") for n, why in facts.get("skipped", {}).items()]
    )
    print("", *(found.causes or ["Nothing to mend."] * found.healthy), sep="\n")
    if found.remedy:
        where = ", in the Command Prompt" * on_windows(facts)
        print(f"To mend it{where}:\n\n  {found.remedy}")
