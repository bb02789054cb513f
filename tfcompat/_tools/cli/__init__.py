"""The ``tfcompat`` command. Each module is one subcommand; none imports TensorFlow."""

from __future__ import annotations

import argparse
import io
import signal
import sys
from typing import Any, Sequence

import tfcompat
from tfcompat._platform.versions import own_version
from tfcompat._tools.cli import cache, compare, convert, doctor, matrix, migrate, pin, prepare, run

COMMANDS: dict[str, Any] = {
    "compare": compare,
    "doctor": doctor,
    "pin": pin,
    "matrix": matrix,
    "migrate": migrate,
    "convert": convert,
    "run": run,
    "prepare": prepare,
    "cache": cache,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 if all is fine, 1 for findings, and 2 for wrong use or if it could not run."""
    parser = argparse.ArgumentParser("tfcompat", description=tfcompat.__doc__)
    parser.add_argument("--version", action="version", version=f"tfcompat {own_version()}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print JSON")

    ours, theirs = list(sys.argv[1:] if argv is None else argv), []
    if ours[:1] in (["compare"], ["run"]) and "--" in ours:
        ours, theirs = ours[: ours.index("--")], ours[ours.index("--") + 1 :]
    options = parser.parse_args(ours, argparse.Namespace(arguments=theirs))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Leaving by an exception ends our children, and removes what is half written.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) != signal.SIG_IGN:  # As under nohup.
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        return COMMANDS[options.command].run(options)
    except (tfcompat.TfCompatError, OSError) as error:
        print(f"tfcompat {options.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
