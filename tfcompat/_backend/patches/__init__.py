"""Every change that tfcompat makes to TensorFlow or Keras, for a limited time.

``registry`` declares each patch, ``applying`` finds its targets, and ``sites`` routes their calls.
"""

from tfcompat._backend.patches.applying import (
    Applied,
    Target,
    add,
    all_of,
    instead,
    lasting,
    subclasses,
    wrap,
    wrap_each,
)
from tfcompat._backend.patches.registry import Patch

__all__ = [
    "Applied",
    "Patch",
    "Target",
    "add",
    "all_of",
    "instead",
    "lasting",
    "subclasses",
    "wrap",
    "wrap_each",
]
