"""List the objects of this process without disturbing its other threads."""

from __future__ import annotations

import gc
import operator
from itertools import chain, compress, repeat, starmap
from typing import Any


def objects() -> list[Any]:
    """All that the garbage collector tracks, except tuples.

    ``gc.get_objects`` also lists a tuple that another thread is still filling, and that thread gets
    a ``SystemError`` if it goes on while the list exists. So the list is made, filtered and emptied
    by lazy iterators within one call that runs no Python, during which no other thread runs.
    """
    everything: list[Any] = []
    making = map(everything.extend, starmap(gc.get_objects, [()]))
    filtering = compress(everything, map(operator.is_not, map(type, everything), repeat(tuple)))
    emptying = map(list.clear, [everything])
    return list(chain(making, filtering, emptying))[1:-1]
