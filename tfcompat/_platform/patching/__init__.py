"""The means of changing TensorFlow or Keras for a limited time.

A patch is one decorated function in the feature that needs it. ``declaring`` has the decorators,
``targets`` finds what they name, and ``sites`` routes the calls.
"""

from tfcompat._platform.patching.declaring import Applied, Patch, Patches, Span, all_of, lasting
from tfcompat._platform.patching.targets import Classes, Target, subclasses

__all__ = [
    "Applied",
    "Classes",
    "Patch",
    "Patches",
    "Span",
    "Target",
    "all_of",
    "lasting",
    "subclasses",
]
