"""The seconds that ``import tfcompat`` takes in a new interpreter."""

from __future__ import annotations

import os
import subprocess
import sys

from benchmarks.timing import Samples, interleaved

_CODE = "import time; t = time.perf_counter(); import tfcompat; print(time.perf_counter() - t)"


def _once() -> dict[str, float]:
    return {"first": float(subprocess.check_output([sys.executable, "-c", _CODE]))}


def tfcompat(rounds: int) -> Samples:
    """With bytecode, which installing writes."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    _once()
    return interleaved({"tfcompat": _once}, 3 * rounds)
