"""Show what is installed and how to mend it, or try tfcompat's guarantees on this hardware."""

from __future__ import annotations

import argparse
import sys

from tfcompat._errors import InputError
from tfcompat._tools import children
from tfcompat._tools.cli.shared import amount, print_json, print_table
from tfcompat._tools.doctor import verification
from tfcompat._tools.doctor.diagnosis import CHECKS, Diagnosis, examine, on_windows

_FACTS = ("python", "executable", "platform", "tensorflow", "keras", "devices", "paths")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--python", metavar="PATH", help="examine another environment")
    parser.add_argument(
        "--verify",
        action="store_true",
        help="train on the devices that TFCOMPAT_DEVICE and TFCOMPAT_REPLICAS choose, and check",
    )
    parser.add_argument(
        "--cluster",
        action="store_true",
        help="with --verify: join the workers in TF_CONFIG, all of which must run this command",
    )
    parser.add_argument(
        "--timeout",
        type=amount,
        metavar="SECONDS",
        help="when to call it a hang (default: 120, and 900 with --verify)",
    )


def run(options: argparse.Namespace) -> int:
    python = children.interpreter(options.python) if options.python else sys.executable
    if options.cluster and not options.verify:
        raise InputError("--cluster is an option of --verify. Give both.")
    if options.verify:
        return _verify(python, options)
    found = examine(python, 120 if options.timeout is None else options.timeout)
    if options.json:
        facts = {name: found.facts.get(name) for name in (*_FACTS, "determinism", "packages")}
        rest = {"checks": found.checks, "causes": found.causes, "remedy": found.remedy}
        skipped = found.facts.get("skipped", {})
        drift = [each._asdict() for each in found.drift]
        print_json({"ok": found.healthy, **facts, **rest, "drift": drift, "skipped": skipped})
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
    if found.drift and not found.healthy:
        print("\nThese packages differ from the tested pins:\n")
        print_table([("Package", "Installed", "Tested"), *(each[:3] for each in found.drift)])
        print()
    if found.remedy:
        where = ", in the Command Prompt" * on_windows(facts)
        print(f"To mend it{where}:\n\n  {found.remedy}")


def _verify(python: str, options: argparse.Namespace) -> int:
    timeout = 900 if options.timeout is None else options.timeout
    print("Training some small models, which takes about a minute.", file=sys.stderr)
    found = verification.verify(python, timeout, options.cluster)
    if options.json:
        checks = {name: verdict._asdict() for name, verdict in found.verdicts.items()}
        print_json({"ok": found.passed, **found.facts, "checks": checks})
    else:
        _show_verdicts(found)
    return int(not found.passed)


def _show_verdicts(found: verification.Verification) -> None:
    facts, titles = found.facts, {**CHECKS, **verification.CHECKS}
    print_table(
        [
            ("tfcompat", facts["tfcompat"]),
            ("Python", f"{facts['python']} on {facts['platform']}"),
            ("TensorFlow", f"{facts['tensorflow']} with Keras {facts['keras']}"),
            ("Devices", facts["devices"]),
            *(("Not tried", each) for each in facts["left_out"]),
        ]
    )
    print()
    print_table(
        [
            (each.status.replace("failed", "FAILED"), titles[name], each.on, each.detail)
            for name, each in found.verdicts.items()
        ]
    )
    print("\nNo check failed." if found.passed else "\nPlease report this, with all of the above.")
