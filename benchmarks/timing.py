"""Take turns, so that the machine's moods hit all contenders alike."""

from __future__ import annotations

import contextlib
import gc
import os
import time
from typing import Any, Callable, Dict, List, Mapping

#: Runs once, and returns what it measured, by name.
Contender = Callable[[], Mapping[str, float]]
#: For each contender and measure, a value from each round.
Samples = Dict[str, Dict[str, List[float]]]


def interleaved(contenders: Mapping[str, Contender], rounds: int) -> Samples:
    """Run each contender once a round. Each round starts with another one."""
    samples: Samples = {name: {} for name in contenders}
    names = list(contenders)
    gc.collect()
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            for measure, value in contenders[name]().items():
                samples[name].setdefault(measure, []).append(value)
    return samples


def seconds(function: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    """The time of one call. What it prints goes nowhere, so no terminal's speed counts."""
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
        started = time.perf_counter()
        function(*args, **kwargs)
        return time.perf_counter() - started
