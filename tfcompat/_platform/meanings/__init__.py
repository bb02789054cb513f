"""Have Keras's own layers compute what they compute in another Keras.

Each difference is one rule: a patch whose ``when`` names the releases that differ from Keras 2.15.
``patches`` gives all layers the meaning of 2.15. ``stand_ins`` makes methods of the same rules, and
so gives single layers the meaning of the Keras that saved them.
"""

from tfcompat._platform.meanings import (  # noqa: F401
    activations,
    attention,
    merges,
    preprocessing,
    sequences,
    statistics,
    training,
    updates,
)
from tfcompat._platform.meanings.rules import patches

__all__ = ["patches"]
