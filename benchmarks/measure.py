"""Run one benchmark on the installed TensorFlow: ``python -m benchmarks.measure NAME [ROUNDS]``.

Each needs a process of its own, since devices, determinism and memory are a process's.
"""

from __future__ import annotations

import importlib
import json
import sys

ROUNDS = 2
NAMES = (
    *("training.mlp", "training.conv", "training.portable"),
    *("datasets.table", "datasets.images", "datasets.photos", "datasets.replicas"),
    *("datasets.watched", "datasets.evaluate", "datasets.predict"),
    *("following.step", "following.tracing"),
    *("custom_loop.one_replica", "custom_loop.eight_replicas"),
    *("loading.threads", "loading.processes", "importing.tfcompat"),
    *("growth.array", "growth.memmap", "growth.rows", "growth.calls"),
)

if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    benchmark = getattr(importlib.import_module(f"benchmarks.{module}"), function)
    print(json.dumps(benchmark(int(sys.argv[2]) if sys.argv[2:] else ROUNDS)))
