"""Every change that tfcompat makes to TensorFlow or Keras, for a limited time.

``catalogue`` lists the modules that declare the patches, ``applying`` finds their targets, and
``sites`` routes their calls.
"""

from tfcompat._platform.patching.applying import (
    Applied,
    Target,
    add,
    all_of,
    instead,
    lasting,
    provide,
    provide_each,
    subclasses,
    wrap,
    wrap_each,
)
from tfcompat._platform.patching.for_keras2 import Keras2Patch
from tfcompat._platform.patching.for_portable import PortablePatch
from tfcompat._platform.patching.for_rows import RowsPatch
from tfcompat._platform.patching.registry import Patch

__all__ = [
    "Applied",
    "Keras2Patch",
    "Patch",
    "PortablePatch",
    "RowsPatch",
    "Target",
    "add",
    "all_of",
    "instead",
    "lasting",
    "provide",
    "provide_each",
    "subclasses",
    "wrap",
    "wrap_each",
]
