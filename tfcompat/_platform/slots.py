"""Find an optimizer's slots, in the way in which its generation keeps them."""

from __future__ import annotations

import abc
import contextlib
from typing import Any, Mapping, Sequence

from tfcompat._errors import UnsupportedError
from tfcompat._platform.libraries import is_library
from tfcompat._platform.protocols import Optimizer, Variable
from tfcompat._platform.tf import has, is_variable

_MOMENTS = {"m": "momentums", "v": "velocities"}
#: Each optimizer's slots, in the order of all files. Each has the name under which checkpoints and
#: releases up to 2.10 know it, and the attribute that lists it from 2.11 on.
SLOTS = {
    "Adam": {**_MOMENTS, "vhat": "velocity_hats"},
    "AdamW": {**_MOMENTS, "vhat": "velocity_hats"},
    "Adamax": {"m": "m", "v": "u"},
    "Nadam": _MOMENTS,
    "SGD": {"momentum": "momentums"},
    "RMSprop": {"rms": "velocities", "momentum": "momentums", "mg": "average_gradients"},
    "Adagrad": {"accumulator": "accumulators"},
    "Adadelta": {"accum_grad": "accumulated_grads", "accum_var": "accumulated_delta_vars"},
    "Ftrl": {"accumulator": "accumulators", "linear": "linears"},
    "Lion": {"momentums": "momentums"},
}


class SlotStorage(abc.ABC):
    """Where one optimizer keeps its variables. The methods are called in its strategy's scope."""

    def __init__(self, given: Optimizer, optimizer: Optimizer) -> None:
        """``given`` may wrap ``optimizer`` to scale its loss."""
        self.given, self.optimizer = given, optimizer
        #: The class of Keras's that it is, or derives from.
        self.kind = next(c.__name__ for c in type(optimizer).__mro__ if is_library(c.__module__))

    @abc.abstractmethod
    def slots(self, variable: Variable) -> dict[str, Any] | None:
        """Give what it keeps for one weight, or ``None`` for a weight that it has not met."""

    @abc.abstractmethod
    def count(self) -> int:
        """Count the weights that it has met."""

    @abc.abstractmethod
    def build(self, variables: Sequence[Variable]) -> None:
        """Have it meet these weights, as far as it still can."""

    @abc.abstractmethod
    def learning_rate(self) -> Any:
        """Give the variable or the schedule of its rate."""

    def in_order(self, weights: Mapping[str, Variable]) -> list[str]:
        """List the names of these weights in the order in which it has met them."""
        return list(weights)

    def adopt(self, variables: Sequence[Variable]) -> None:
        """Learn which weights the slots belong to that plain ``fit`` has made."""

    def make_scalars(self) -> None:
        """Have it make its counter and its settings, where it would wait for their first use."""

    def may_have_own_state(self) -> bool:
        """Tell whether its class may keep variables under the names of settings."""
        return not is_library(type(self.optimizer).__module__)


class _Listed(SlotStorage):
    """From 2.11: each kind of slot is a list, in the order of the weights."""

    def _positions(self) -> dict[Any, int]:
        name = "_trainable_variables_indices" if has.keras3 else "_index_dict"
        return getattr(self.optimizer, name, {})

    def count(self) -> int:
        return len(self._positions())

    def in_order(self, weights: Mapping[str, Variable]) -> list[str]:
        positions, key_of = self._positions(), self.optimizer._var_key
        return sorted(weights, key=lambda name: positions.get(key_of(weights[name]), -1))

    def build(self, variables: Sequence[Variable]) -> None:
        if variables and not self.count():
            (self.given if has.keras3 else self.optimizer).build(list(variables))

    def slots(self, variable: Variable) -> dict[str, Any] | None:
        key = self.optimizer._var_key(variable)
        if key not in self._positions():
            return None
        slots, names = {}, {listed: name for name, listed in SLOTS.get(self.kind, {}).items()}
        for attribute, values in vars(self.optimizer).items():
            name = attribute.lstrip("_")
            listing = name.startswith(("variables", "trainable_", "self_"))
            if isinstance(values, list) and len(values) == self.count() and not listing:
                slots[names.get(name, name)] = values[self._positions()[key]]
        return {name: slot for name, slot in slots.items() if is_variable(slot)}

    def learning_rate(self) -> Any:
        return self.optimizer._learning_rate


class _Named(SlotStorage):
    """1.14 to 2.10, and the legacy classes: slots have names."""

    def count(self) -> int:
        return len(self.optimizer._slots)

    def build(self, variables: Sequence[Variable]) -> None:
        if variables:
            self.optimizer._create_slots(list(variables))

    def make_scalars(self) -> None:
        self.optimizer._create_hypers()
        _ = self.optimizer.iterations

    def slots(self, variable: Variable) -> dict[str, Any] | None:
        slots = {}
        for name in self.optimizer.get_slot_names():
            with contextlib.suppress(KeyError):
                slots[name] = self.optimizer.get_slot(variable, name)
        return slots or None

    def in_order(self, weights: Mapping[str, Variable]) -> list[str]:
        made = {
            id(s): at
            for at, each in enumerate(self.optimizer._slots.values())
            for s in each.values()
        }

        def position(name: str) -> int:
            slots = (self.slots(weights[name]) or {}).values()
            return min((made.get(id(slot), -1) for slot in slots), default=-1)

        return sorted(weights, key=position)

    def learning_rate(self) -> Any:
        return self.optimizer._hyper.get("learning_rate")


def is_new(optimizer: object) -> bool:
    """Tell whether an optimizer has yet to make its variables."""
    records = ("_trainable_variables_indices", "_index_dict", "_weights")
    return not any(getattr(optimizer, name, None) for name in records)


def storage_of(given: Optimizer, optimizer: Optimizer) -> SlotStorage:
    """Choose the storage of an optimizer from 1.14 on."""
    if hasattr(optimizer, "_create_hypers"):
        return _Named(given, optimizer)
    if hasattr(optimizer, "update_step"):
        return _Listed(given, optimizer)
    name = type(getattr(optimizer, "optimizer", optimizer)).__name__
    raise UnsupportedError(
        f"The state of a {name} has no form that all releases share. Use an optimizer from "
        "tf.keras.optimizers."
    )
