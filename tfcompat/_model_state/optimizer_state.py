"""Read an optimizer's slots, counters and settings under one set of names, on any release."""

from __future__ import annotations

from numbers import Real
from typing import Any, Sequence

import numpy as np

from tfcompat._platform.generations import framework
from tfcompat._platform.protocols import Optimizer, Variable
from tfcompat._platform.tf import is_variable, nest, tf

#: After so many steps, Nadam's product no longer depends on its schedule.
NADAM_STEPS = 999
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


class OptimizerState:
    """One optimizer. Its methods are called inside its strategy's scope."""

    def __init__(self, given: Optimizer) -> None:
        optimizer = given
        if "LossScale" in type(given).__name__:
            optimizer = getattr(given, "inner_optimizer", None) or given._optimizer
        #: ``given`` may wrap ``optimizer`` to scale its loss.
        self.given, self.optimizer = given, optimizer
        self.storage = framework.slot_storage(given, optimizer)
        self.kind = self.storage.kind

    def slots(self, variable: Variable) -> dict[str, Any] | None:
        """What it keeps for one weight; ``None`` for a weight that it has not met."""
        slots = self.storage.slots(variable)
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
        self.storage.make_scalars()
        own = vars(self.optimizer)
        steps = own.get("_iterations", own.get("iterations"))
        found = {"iterations": steps, "learning_rate": self.storage.learning_rate()}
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
        found["learning_rate"] = rate = self.storage.learning_rate()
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
        for name in given if self.storage.may_have_own_state() else ():
            leaves = nest.flatten(given[name]) if name.lstrip("_") in found else [None]
            if not leaves or any(map(is_variable, leaves)):
                del found[name.lstrip("_")]  # The user's class has its own use for the name.
        return found

    def accounted_for(self, variables: Sequence[Variable]) -> list[Any]:
        """Its slots for these weights, its scalars, and the variables that are not state."""
        slots = [slot for each in variables for slot in (self.storage.slots(each) or {}).values()]
        derived = vars(self.optimizer).get("_current_learning_rate")
        known = [*slots, *self.scalars().values(), *self._settings().values(), derived]
        return [each for each in known if is_variable(each)]

    def attributes(self) -> dict[str, Any]:
        """By name, all that it holds that may lead to more variables, or to other optimizers."""
        own = vars(self.optimizer)
        hypers = {
            k: v for k, v in own.get("_hyper", {}).items() if k not in (*_SETTINGS, *_OPTIONS)
        }
        named = {**_untracked(own), **hypers, "learning_rate": self.storage.learning_rate()}
        return {name: named[name] for name in sorted(named) if name not in _BOOKKEEPING}

    def listed(self) -> list[Any]:
        """The variables that Keras knows it to have."""
        own = vars(self.optimizer)
        return list(own.get("_variables") or own.get("_weights") or ())


def nadam_factors(pace: float = 1.0) -> np.ndarray:
    """Compute Nadam's running product after 0, 1, 2, ... steps, without its powers of ``beta_1``.

    ``pace`` is that of its schedule, which was 0.004 before 2.11.
    """
    return np.cumprod([1.0, *(1 - 0.5 * 0.96 ** (pace * np.arange(1, NADAM_STEPS + 1)))])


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
