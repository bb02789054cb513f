"""What the registry says of each patch."""

from __future__ import annotations

import enum
from typing import NamedTuple

from tfcompat._platform.capabilities import Capabilities

# What the declarations of several areas share.
PY, LAYERS = "tensorflow.python", "tf.keras.layers"
ASSIGNMENTS = tuple(
    f"{PY}.distribute.values:DistributedVariable.{name}"
    for name in ("assign", "assign_add", "assign_sub")
)
REDUCTIONS = ("<strategy.extended>.reduce_to", "<strategy.extended>.batch_reduce_to")
ON_1_13 = "not keras_knows_strategies"


class Span(enum.Enum):
    """When a patch is in place. The values are the headings in ``docs/patches.md``."""

    SCOPE = "Inside `strategy_scope`, and during tfcompat's calls"
    TRACE = "While a step is traced"
    PORTABLE = "In portable mode"
    PORTABLE_TRACE = "While a step is traced in portable mode"
    DETERMINISM = "After `set_deterministic(ops=True)`"
    MASKS = "While a step is traced, in portable mode, and after `enable_keras2_behavior()`"
    CHECK = "During `check_tpu`"
    CONNECTING = "While `connect_tpu` makes TensorFlow's resolver"
    LOADER = "In a forked process that loads batches"
    RECORDING = "In a script that `tfcompat compare` runs"
    KERAS2 = "After `enable_keras2_behavior()`"

    @property
    def reaches_all_threads(self) -> bool:
        """If not, it reaches the thread that applies it, and that thread's replicas."""
        return self not in (Span.TRACE, Span.PORTABLE_TRACE, Span.CHECK, Span.CONNECTING)


class Classes(enum.Enum):
    """Which classes a patch changes, starting from the one that its target names."""

    NAMED = ""
    DEFINING_BASE = "on the base class that defines it"
    LIBRARY_SUBCLASSES = "with the overrides in TensorFlow and Keras"
    ALL_SUBCLASSES = "with all overrides"


class Declaration(NamedTuple):
    """One row of the registry."""

    span: Span
    #: ``tf.some.Class.name``, ``some.module:name``, or ``<words>.name`` where the caller knows the
    #: owner.
    targets: tuple[str, ...]
    reason: str
    #: Capabilities, as in ``"train_step and not compute_loss"``. Empty for all releases.
    when: str = ""
    classes: Classes = Classes.NAMED
    #: The target does not exist without the patch.
    adds: bool = False

    @property
    def conditions(self) -> list[tuple[str, bool]]:
        """Each capability in ``when``, and whether it must be there."""
        terms = [term.split() for term in self.when.split(" and ") if term]
        return [(words[-1], words[0] != "not") for words in terms]

    def is_for(self, has: Capabilities) -> bool:
        """Whether a release with these capabilities needs the patch."""
        return all(getattr(has, name) == wanted for name, wanted in self.conditions)
