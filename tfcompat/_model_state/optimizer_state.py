"""An optimizer's state under one set of names, whichever of three generations it is."""

from __future__ import annotations

import abc
import contextlib
from numbers import Real
from typing import Any, Mapping, Sequence

import numpy as np

from tfcompat._errors import UnsupportedError
from tfcompat._platform.libraries import is_library
from tfcompat._platform.protocols import Optimizer, Variable
from tfcompat._platform.tf import has, is_variable, nest, tf

#: From the attributes of 2.11's and later optimizers to the names that earlier ones gave them.
_MOMENTS = {"momentums": "m", "velocities": "v", "velocity_hats": "vhat"}
_NAMES = {
    "Adam": _MOMENTS,
    "AdamW": _MOMENTS,
    "Nadam": _MOMENTS,
    "Adamax": {"u": "v"},
    "SGD": {"momentums": "momentum"},
    "RMSprop": {"velocities": "rms", "momentums": "momentum", "average_gradients": "mg"},
    "Adagrad": {"accumulators": "accumulator"},
    "Adadelta": {"accumulated_grads": "accum_grad", "accumulated_delta_vars": "accum_var"},
    "Ftrl": {"accumulators": "accumulator", "linears": "linear"},
}
#: Nadam's running product, by generation.
_PRODUCT = ("m_schedule", "_m_cache", "_u_product")
#: The settings that shape an update. One of the second kind is off where a release lacks it.
_SETTINGS = (
    *("beta", "beta_1", "beta_2", "epsilon", "rho", "initial_accumulator_value"),
    *("learning_rate_power", "l1_regularization_strength", "l2_regularization_strength"),
)
_OPTIONS = (
    *("amsgrad", "centered", "momentum", "nesterov", "weight_decay", "decay", "use_ema"),
    *("clipnorm", "clipvalue", "global_clipnorm", "gradient_accumulation_steps"),
)
#: Attributes that list all variables again, or hold what follows from the rest.
_BOOKKEEPING = (
    *("_variables", "_trainable_variables", "_weights", "weights", "updates", "_slots", "_hyper"),
    *("_tracker", "_current_learning_rate", "_learning_rate", "_deferred_slot_restorations"),
)
_TRACKING = ("_self_", "_unconditional_", "_deferred_", "_name_based_")
#: Objects of these classes of the framework's may keep variables for an optimizer.
_HOLDERS = {"Module", "LearningRateSchedule", "SeedGenerator", "Generator"}


class State(abc.ABC):
    """One optimizer. Its methods are called inside its strategy's scope."""

    def __init__(self, given: Optimizer, optimizer: Optimizer) -> None:
        """``given`` may wrap ``optimizer`` to scale its loss."""
        self.given, self.optimizer = given, optimizer
        #: The class of Keras's that it is, or derives from.
        self.kind = next(c.__name__ for c in type(optimizer).__mro__ if is_library(c.__module__))

    def slots(self, variable: Variable) -> dict[str, Any] | None:
        """What it keeps for one weight; ``None`` for a weight that it has not met."""
        slots = self._slots(variable)
        if slots and self.kind == "SGD" and not _number(self.optimizer.momentum):
            slots.pop("momentum", None)  # Some releases keep one that they never read.
        return slots

    def start_of(self, name: str) -> float:
        """A slot's value before the first step."""
        names = ("initial_accumulator_value", "_initial_accumulator_value")
        start = next((vars(self.optimizer)[n] for n in names if n in vars(self.optimizer)), 0)
        return float({"accumulator": start, "momentum_product": 1}.get(name, 0))

    def scalars(self) -> dict[str, Any]:
        """Its step count, a learning rate that is no schedule, and the like."""
        own = vars(self.optimizer)
        steps = own.get("_iterations", own.get("iterations"))
        found = {"iterations": steps, "learning_rate": self._learning_rate()}
        found["momentum_product"] = next((own[name] for name in _PRODUCT if name in own), None)
        if self.given is not self.optimizer:
            holder = getattr(self.given, "_loss_scale", None) or self.given
            scale = {name.lstrip("_"): value for name, value in vars(holder).items()}
            found["loss_scale"] = scale.get("current_loss_scale", scale.get("dynamic_scale"))
            counters = (scale.get(name) for name in ("counter", "num_good_steps", "step_counter"))
            found["finite_steps"] = next(filter(is_variable, counters), None)
        return {name: value for name, value in found.items() if is_variable(value)}

    def steps(self) -> int:
        """The number of updates that it has made."""
        own = vars(self.optimizer)
        return int(_number(own.get("_iterations", own.get("iterations"))) or 0)

    def settings(self) -> dict[str, Any]:
        """Its learning rate or schedule and the like, as floats and names.

        ``get_config`` will not do: its keys depend on the release, and a schedule need have none.
        """
        found = self._settings()
        if self.kind == "Nadam":  # Some releases keep the decay of its momentum under this name.
            del found["decay"]
        found["learning_rate"] = rate = self._learning_rate()
        if callable(rate) and not is_variable(rate):
            for name, value in getattr(rate, "__dict__", {}).items():
                if isinstance(value, (Real, list, tuple)) and not name.startswith("_"):
                    found[f"the schedule's {name}"] = value
        variables = {name: value for name, value in found.items() if is_variable(value)}
        values = tf.keras.backend.batch_get_value(list(variables.values()))
        found.update(zip(variables, values))
        return {name: _described(value) for name, value in found.items()}

    def _settings(self) -> dict[str, Any]:
        given = vars(self.optimizer)
        own = {name.lstrip("_"): value for name, value in given.items()}
        own.update(own.get("hyper", {}))
        found = {name: own[name] for name in _SETTINGS if own.get(name) is not None}
        found.update({name: 0 if own.get(name) is None else own[name] for name in _OPTIONS})
        for name in given if self._may_have_own_state() else ():
            leaves = nest.flatten(given[name]) if name.lstrip("_") in found else [None]
            if not leaves or any(map(is_variable, leaves)):
                del found[name.lstrip("_")]  # The user's class has its own use for the name.
        return found

    def _may_have_own_state(self) -> bool:
        return not is_library(type(self.optimizer).__module__)

    def accounted_for(self, variables: Sequence[Variable]) -> list[Any]:
        """Its slots for these weights, its scalars, and the variables that are not state."""
        slots = [slot for each in variables for slot in (self._slots(each) or {}).values()]
        derived = vars(self.optimizer).get("_current_learning_rate")
        known = [*slots, *self.scalars().values(), *self._settings().values(), derived]
        return [each for each in known if is_variable(each)]

    def attributes(self) -> dict[str, Any]:
        """By name, all that it holds that may lead to more variables, or to other optimizers."""
        own = vars(self.optimizer)
        hypers = {
            k: v for k, v in own.get("_hyper", {}).items() if k not in (*_SETTINGS, *_OPTIONS)
        }
        named = {**_untracked(own), **hypers, "learning_rate": self._learning_rate()}
        return {name: named[name] for name in sorted(named) if name not in _BOOKKEEPING}

    def listed(self) -> list[Any]:
        """The variables that Keras knows it to have."""
        own = vars(self.optimizer)
        return list(own.get("_variables") or own.get("_weights") or ())

    def in_order(self, weights: Mapping[str, Variable]) -> list[str]:
        """The names of these weights, in the order in which it has met them."""
        return list(weights)

    def adopt(self, variables: Sequence[Variable]) -> None:
        """Learn which weights the slots belong to that plain ``fit`` has made."""

    @abc.abstractmethod
    def count(self) -> int:
        """The number of weights that it has met."""

    @abc.abstractmethod
    def build(self, variables: Sequence[Variable]) -> None:
        """Have it meet these weights, as far as it still can."""

    @abc.abstractmethod
    def _slots(self, variable: Variable) -> dict[str, Any] | None: ...

    @abc.abstractmethod
    def _learning_rate(self) -> Any: ...


class _Listed(State):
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

    def _slots(self, variable: Variable) -> dict[str, Any] | None:
        key = self.optimizer._var_key(variable)
        if key not in self._positions():
            return None
        slots = {}
        for attribute, values in vars(self.optimizer).items():
            name = attribute.lstrip("_")
            listing = name.startswith(("variables", "trainable_", "self_"))
            if isinstance(values, list) and len(values) == self.count() and not listing:
                slots[_NAMES.get(self.kind, {}).get(name, name)] = values[self._positions()[key]]
        return {name: slot for name, slot in slots.items() if is_variable(slot)}

    def _learning_rate(self) -> Any:
        return self.optimizer._learning_rate


class _Named(State):
    """1.14 to 2.10, and the legacy classes: slots have names."""

    def count(self) -> int:
        return len(self.optimizer._slots)

    def build(self, variables: Sequence[Variable]) -> None:
        if variables:
            self.optimizer._create_slots(list(variables))

    def scalars(self) -> dict[str, Any]:
        self.optimizer._create_hypers()
        return {"iterations": self.optimizer.iterations, **super().scalars()}

    def _slots(self, variable: Variable) -> dict[str, Any] | None:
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
            slots = (self._slots(weights[name]) or {}).values()
            return min((made.get(id(slot), -1) for slot in slots), default=-1)

        return sorted(weights, key=position)

    def _learning_rate(self) -> Any:
        return self.optimizer._hyper.get("learning_rate")


def attributes_of_holder(value: object) -> dict[str, Any]:
    """Those of a schedule, a module or a random generator. Other objects of Keras's give none."""
    is_holder = any(cls.__name__ in _HOLDERS for cls in type(value).__mro__)
    return _untracked(vars(value)) if is_holder else {}


def _untracked(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if not name.startswith(_TRACKING)}


def keys_for(*variables: Variable) -> list[Any]:
    """What optimizers use as a weight's key in a dict, given the forms in which it may come."""
    names = ("name", "path", "_unique_id", "_shared_name")
    found = [getattr(each, name, None) for each in variables for name in names]
    return [*map(id, variables), *(each for each in found if isinstance(each, str))]


def _number(value: object) -> Any:
    return tf.keras.backend.get_value(value) if is_variable(value) else value


def _described(setting: Any) -> Any:
    if isinstance(setting, (list, tuple)):
        return str(list(map(_described, setting)))
    is_array = isinstance(setting, (np.ndarray, np.generic)) and np.ndim(setting) == 0
    if isinstance(setting, Real) or is_array:
        return float(setting)
    return getattr(setting, "__name__", type(setting).__name__)


def state_of(given: Optimizer) -> State:
    """The state of an optimizer of any generation."""
    optimizer = given
    if "LossScale" in type(given).__name__:
        optimizer = getattr(given, "inner_optimizer", None) or given._optimizer
    if hasattr(optimizer, "_create_hypers"):
        return _Named(given, optimizer)
    if hasattr(optimizer, "update_step"):
        return _Listed(given, optimizer)
    name = type(getattr(optimizer, "optimizer", optimizer)).__name__
    raise UnsupportedError(
        f"The state of a {name} has no form that all releases share. Use an optimizer from "
        "tf.keras.optimizers."
    )
