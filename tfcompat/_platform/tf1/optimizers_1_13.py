"""``apply_gradients`` for 1.13's Keras optimizers, which only know ``get_updates(loss, params)``.

The optimizer's own ``get_updates`` does the arithmetic, on the first replica's copy of each
variable, and the other copies follow. Its state stays in ``optimizer.weights``, so it is saved.
"""

from __future__ import annotations

import itertools
import weakref
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from tfcompat._common.state import Part, state, temporarily
from tfcompat._platform import replica_context, seeds
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.patching import Applied, Classes, Patches, Span
from tfcompat._platform.protocols import Optimizer, Strategy, Variable
from tfcompat._platform.slots import SLOTS, SlotStorage
from tfcompat._platform.tf import tf

in_scope = Patches(Span.SCOPE, when="not keras_knows_strategies")
patches = Patches(Span.TRACE, when="not keras_knows_strategies")
_reusing = Patches(Span.TRACE, when="not keras_knows_strategies")
_Optimizer = tf.keras.optimizers.Optimizer
#: Keras's own ask for all slots of one kind, then for all of the next.
_KINDS = {kind: names for kind, names in SLOTS.items() if hasattr(tf.keras.optimizers, kind)}


class _Slots(Part):
    outlives_reset = True  # It is a part of each optimizer.

    def __init__(self) -> None:
        #: For each optimizer and list of variables, the slots in the order that it asks for them.
        self.by_optimizer: Any = weakref.WeakKeyDictionary()


def _known_slots() -> Any:
    return state.of(_Slots).by_optimizer


@in_scope.wrap(
    "tf.keras.optimizers.Optimizer.__init__",
    reason="The optimizers know their learning rate only as `lr`.",
    classes=Classes.LIBRARY_SUBCLASSES,
)
def _accept_learning_rate(init: Callable[..., None], *args: object, **kwargs: object) -> None:
    if "learning_rate" in kwargs:
        kwargs["lr"] = kwargs.pop("learning_rate")
    init(*args, **kwargs)


@patches.add(
    "tf.keras.optimizers.Optimizer.apply_gradients",
    reason="The optimizers have only `get_updates`.",
)
@unconverted
def _apply_gradients(optimizer: Optimizer, grads_and_vars: Any, name: str | None = None) -> Any:
    """The gradients arrive summed over replicas, and clipped."""
    pairs = [(gradient, variable) for gradient, variable in grads_and_vars if gradient is not None]
    if not pairs:
        raise ValueError("No gradients provided for any variable.")

    def update(strategy: Strategy, gradients: list[Any]) -> Any:
        first = [tf.convert_to_tensor(strategy.unwrap(gradient)[0]) for gradient in gradients]
        copies = [strategy.unwrap(variable) for _, variable in pairs]
        updates = _updates(optimizer, first, [each[0] for each in copies])
        for original, *others in copies:
            updates += [other.assign(original.read_value()) for other in others]
        return tf.group(updates)

    gradients = [gradient for gradient, _ in pairs]
    return replica_context.across_replicas(update, gradients)


def _updates(optimizer: Optimizer, gradients: list[Any], variables: list[Variable]) -> list[Any]:
    """Call ``get_updates``, which makes new slots each time, and hand it the existing ones."""
    known, names = _known_slots().setdefault(optimizer, {}), tuple(v.name for v in variables)
    if names not in known:
        known[names] = _met_before(optimizer, names) if known else _inherited(optimizer)
    slots = known[names]
    given = temporarily(optimizer, get_gradients=lambda loss, params: gradients)
    counts_early = seeds.is_portable() and _counts_early(optimizer)
    if counts_early:
        optimizer.iterations.assign_sub(1)
    with given, reusing(slots, getattr(optimizer, "initial_accumulator_value", 0)):
        updates = optimizer.get_updates(None, variables)
    if counts_early:
        updates = [*updates, optimizer.iterations.assign_add(1)]
    # An update may also be a pair of a variable and its new value.
    return [tf.assign(*each) if isinstance(each, tuple) else each for each in updates]


def _counts_early(optimizer: Optimizer) -> bool:
    """Whether it counts the step before it reads the count, which later releases do not."""
    kind, decays = type(optimizer).__name__, getattr(optimizer, "initial_decay", 0) > 0
    return kind in ("Adamax", "Nadam") or (decays and kind in _KINDS and kind != "Adam")


def _inherited(optimizer: Optimizer) -> list[Any]:
    """The slots that an earlier ``fit`` or ``load_model`` left."""
    settings = list(vars(optimizer).values())
    return [weight for weight in optimizer.weights if weight not in settings]


def _by_variable(optimizer: Optimizer) -> dict[str, list[Any]]:
    lists = _known_slots().get(optimizer, {}).items()
    return {
        name: slots[at :: len(names)] for names, slots in lists for at, name in enumerate(names)
    }


def _met_before(optimizer: Optimizer, names: tuple[str, ...]) -> list[Any]:
    """The slots that these variables have from other lists, and ``None`` for the rest."""
    met = _by_variable(optimizer)
    kinds = next(iter(met.values()), ()) if type(optimizer).__name__ in _KINDS else ()
    return [met[name][at] if name in met else None for at in range(len(kinds)) for name in names]


def reusing(slots: list[Any], start: float = 0) -> Applied:
    """Give an optimizer these slots, in order, and add new ones, filled with ``start``."""
    return _reusing.applied(slots=slots, start=start, positions=itertools.count())


@_reusing.wrap(
    "tensorflow.python.keras.backend:zeros",
    "tf.keras.backend.zeros",
    reason="`get_updates` would make new slots for each trace.",
)
def _reuse_slots(
    slots: list[Any],
    start: float,
    positions: Iterator[int],
    make: Callable[..., Any],
    shape: Any,
    *args: object,
    **kwargs: object,
) -> Any:
    at = next(positions)
    slots.extend([None] * (at + 1 - len(slots)))
    if slots[at] is None:
        with tf.init_scope():
            if start:
                slots[at] = tf.keras.backend.variable(np.full(shape, start))
            else:
                slots[at] = make(shape, *args, **kwargs)
    return slots[at]


class OldestStorage(SlotStorage):
    """Slots belong to the first copy of each variable."""

    @staticmethod
    def knows(optimizer: Optimizer) -> bool:
        """Whether we know the order of its slots."""
        own = (cls for cls in type(optimizer).__mro__ if "get_updates" in vars(cls))
        cls = next(own, object)
        return cls.__name__ in _KINDS and cls.__module__ == _Optimizer.__module__

    def adopt(self, variables: Sequence[Variable]) -> None:
        if self.optimizer not in _known_slots() and _inherited(self.optimizer):
            names = tuple(_first(variable).name for variable in variables)
            _known_slots()[self.optimizer] = {names: _inherited(self.optimizer)}

    def count(self) -> int:
        return len(_by_variable(self.optimizer))

    def build(self, variables: Sequence[Variable]) -> None:
        if any(self.slots(variable) is None for variable in variables):
            first = list(map(_first, variables))
            _updates(self.optimizer, list(map(tf.zeros_like, first)), first)  # They are never run.

    def slots(self, variable: Variable) -> dict[str, Any] | None:
        slots = _by_variable(self.optimizer).get(_first(variable).name)
        if slots is None:
            return None
        named = dict(zip(_KINDS[self.kind], slots))
        return {k: v for k, v in named.items() if k != "vhat" or self.optimizer.amsgrad}

    def may_have_own_state(self) -> bool:
        return False  # It has Keras's own updates, and keeps its settings in variables.

    def learning_rate(self) -> Any:
        return self.optimizer.lr


def _first(variable: Variable) -> Any:
    return getattr(variable, "_primary_var", variable)
