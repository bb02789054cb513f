"""Rewrite scripts and notebooks to run on old and new releases, and report what will break."""

from __future__ import annotations

import argparse
import base64
import contextlib
import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, Sequence

from tfcompat._errors import InputError, UnsupportedError
from tfcompat._releases import names
from tfcompat._tools.cli.shared import print_json
from tfcompat._tools.migrate import writing
from tfcompat._tools.migrate.notices import CAVEAT, Notice

if TYPE_CHECKING:
    from tfcompat._tools.migrate.plans import Result
    from tfcompat._tools.migrate.verifying import Fault


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or folders")
    parser.add_argument(
        "--from",
        dest="own",
        metavar="RELEASE",
        help="the release that the scripts were written for (default: what they show of it)",
    )
    parser.add_argument(
        "--oldest",
        metavar="RELEASE",
        help="the oldest release that they must run on (default: the oldest that may be their own)",
    )
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--write", action="store_true", help="change the files, in place of printing a diff")
    mode("--check", action="store_true", help="only report, also what would be rewritten")
    parser.add_argument(
        "--verify",
        metavar="COMMAND",
        help="run this on a copy before and after, and write only if what passed still passes",
    )


def run(options: argparse.Namespace) -> int:
    try:
        from tfcompat._tools.migrate import plans, verifying
    except ImportError as error:
        raise UnsupportedError(f"{error}. Install tfcompat's extra [migrate].") from error

    is_verified = options.verify is not None
    if is_verified and (options.check or not options.verify.strip()):
        raise InputError("--verify needs a command, and writes the files, so it excludes --check.")
    releases = plans.Releases(
        names.earlier(options.own) if options.own else None,
        names.one(options.oldest) if options.oldest else None,
    )
    with _collecting_rarely():
        plan = plans.Plan(options.paths, releases, will_write=options.write or is_verified)
    for reason in plan.refused:
        print(f"tfcompat migrate: {reason}", file=sys.stderr)
    changed = [result for result in plan.results if result.is_changed]
    fault = verifying.first_fault(options.verify, options.paths, changed) if is_verified else None
    is_written = (options.write or is_verified) and not fault
    if is_written:
        writing.write_all([result.change() for result in changed])

    notices = [n.outcome.after if is_written else n.outcome.before for n in plan.results]
    left = sum(not notice.rewritten for each in notices for notice in each)
    status = 2 if plan.refused else int(bool(left or (changed and not is_written)))
    if options.json:
        files = [
            _as_json(*pair) for pair in zip(plan.results, notices) if pair[1] or pair[0].is_changed
        ]
        verified = {"fault": fault and _fault_as_json(fault)} if is_verified else {}
        print_json({"ok": not status, "files": files, "refused": plan.refused, **verified})
        return status
    if fault:
        _show_fault(fault)
    else:
        said: set[tuple[str, str]] = set()
        for result, found in zip(plan.results, notices):
            _show(result, found, said, is_written, options.check)
    done = "rewritten" if is_written else "to rewrite"
    print(f"{plan.count} file(s), {len(changed)} {done}; {left} report(s).", file=sys.stderr)
    return status


@contextlib.contextmanager
def _collecting_rarely() -> Iterator[None]:
    """The collector would spend half of the time on going over the trees again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _as_json(result: Result, notices: Sequence[Notice]) -> dict[str, Any]:
    return {
        "path": str(result.path),
        "findings": [notice._asdict() for notice in notices],
        "diff": result.diff(),
        "patch_base64": base64.b64encode(result.patch()).decode(),
    }


def _fault_as_json(fault: Fault) -> dict[str, Any]:
    return {
        "path": str(fault.path),
        **fault.notice._asdict(),
        "lost": fault.lost,
        "output": fault.output,
    }


def _show(
    result: Result,
    notices: Sequence[Notice],
    said: set[tuple[str, str]],
    is_written: bool,
    is_check: bool,
) -> None:
    """``said`` has the advice that has been printed, which is not printed again."""
    from tfcompat._tools.migrate.rules import KERAS2_BEHAVIOR

    shows_diff = not (is_check or is_written)
    if shows_diff and sys.stdout.isatty():
        print(result.diff(), end="", flush=True)
    elif shows_diff:
        sys.stdout.buffer.write(result.patch())
        sys.stdout.buffer.flush()
    elif is_written and result.is_changed:
        switches = {
            n[3:5] for n in result.outcome.before if n.rewritten and n.code == KERAS2_BEHAVIOR
        }
        reasons = [message for _, message in switches - said]
        print(f"Rewrote {result.path}", *reasons, sep="\n  ", flush=True)
        said |= switches
    for notice in notices:
        is_new = (notice.code, notice.message) not in said
        if is_new if notice.code == CAVEAT else is_check or not notice.rewritten:
            said.add((notice.code, notice.message))
            shown = notice if is_new else notice._replace(message="As above.")
            print(shown.at(result.path), file=sys.stderr if shows_diff else sys.stdout)


def _show_fault(fault: Fault) -> None:
    print(f"Nothing was written, since this rewrite breaks {', '.join(fault.lost[:5])}:")
    print(fault.notice.at(fault.path))
    print("To keep it out, add `# tfcompat: ignore` to its line. The command's output ended:")
    print(fault.output)
