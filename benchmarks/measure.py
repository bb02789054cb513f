"""Run one benchmark on the installed TensorFlow: ``python -m benchmarks.measure NAME [ROUNDS]``.

A name is a module and a function here, such as ``races.table``. The samples are printed as JSON.
Each needs a process of its own, since devices, determinism and memory are a process's.
"""

from __future__ import annotations

import importlib
import json
import sys

ROUNDS = 3

if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    benchmark = getattr(importlib.import_module(f"benchmarks.{module}"), function)
    print(json.dumps(benchmark(int(sys.argv[2]) if sys.argv[2:] else ROUNDS)))
