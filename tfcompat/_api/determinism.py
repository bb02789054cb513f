"""``set_deterministic``."""

from __future__ import annotations

import functools
import os
import sys
from typing import NamedTuple

from tfcompat._common.checks import is_integer, optional_count
from tfcompat._errors import InputError
from tfcompat._platform.capabilities import capabilities


class DeterminismReport(NamedTuple):
    """What :func:`set_deterministic` did, and what it is known not to cover. Print it."""

    seed: int
    applied: tuple[str, ...]
    not_covered: tuple[str, ...]

    def __str__(self) -> str:
        lines = [f"Seed {self.seed} on TensorFlow {capabilities().tensorflow}. Applied:"]
        lines += [f"  - {line}" for line in self.applied]
        lines += ["Not covered:", *(f"  - {line}" for line in self.not_covered)]
        return "\n".join(lines)


def set_deterministic(
    seed: int, *, ops: bool = True, portable: bool = False, threads: int | None = None
) -> DeterminismReport:
    """Make a run repeatable: seed Python, NumPy, TensorFlow and Keras, and fix the kernels.

    Call it first; it works before ``import tensorflow`` too. Calling it again with the same seed
    replays the same run (on TensorFlow 1, after ``clear_session()``).

    Args:
        seed: An integer from 0 to 2**32 - 1.
        ops: Also ask for deterministic kernels, which can be slower on a GPU.
        portable: Also give the same initial weights, masks and updates on every release and on
            any number of replicas. It lasts until the next call, and warns of what it cannot cover.
        threads: The size of TensorFlow's two thread pools, which can be set only before its
            runtime starts.

    Returns:
        A printable report with ``seed``, what was ``applied``, and what is ``not_covered`` here.
    """
    if not is_integer(seed) or not 0 <= seed < 2**32:
        raise InputError(f"seed must be an integer from 0 to 2**32 - 1, not {seed!r}.")
    seed, threads = int(seed), optional_count("threads", threads)

    from tfcompat._common.state import state
    from tfcompat._platform import kernels, seeds
    from tfcompat._platform.generations import framework, runtime
    from tfcompat._portable import mode
    from tfcompat._steps import events

    portable = portable or state.of(events.Audience).wants_portable_mode()
    applied = ["the seeds of Python, NumPy, TensorFlow, Keras and tfcompat's shuffling"]
    if threads is not None:  # First, since it is the one step that can be refused.
        runtime.set_threads(threads)
        applied.append(f"{threads} thread(s) in each of TensorFlow's pools")
    with seeds.global_generators_lock():
        runtime.set_seed(seed)
        framework.seed(seed)
        seeds.restart(seed, bool(portable))
        mode.restart()

    gaps = ["other releases and other hardware, which round and draw differently"]
    if portable:
        applied += mode.COVERED
        gaps = list(mode.NOT_COVERED)
    if ops:
        applied += kernels.make_deterministic()
        gaps += kernels.known_gaps()
    else:
        gaps.append("kernels, which on a GPU may add in any order (ops=False)")
    if not _hashes_are_fixed():
        gaps.append(
            "the order of sets of strings: PYTHONHASHSEED has no effect once Python runs, so set "
            "it before"
        )
    if not os.environ.get("PYTHONHASHSEED"):
        os.environ["PYTHONHASHSEED"] = str(seed)
        applied.append(f"PYTHONHASHSEED={seed}, for the processes that this one starts")
    return DeterminismReport(seed, tuple(applied), tuple(gaps))


@functools.lru_cache(maxsize=None)
def _hashes_are_fixed() -> bool:
    # Scripts often set the variable themselves, too late, so Linux is asked how we started.
    if not sys.flags.hash_randomization:
        return True
    try:
        with open("/proc/self/environ", "rb") as file:
            at_start = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
    except OSError:
        return False
    return at_start.get(b"PYTHONHASHSEED", b"").isdigit() and not sys.flags.ignore_environment
