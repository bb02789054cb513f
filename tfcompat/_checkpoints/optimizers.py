"""Plan how an optimizer gets its saved state, with that of the optimizers within it."""

from __future__ import annotations

import functools
import logging
from typing import Any, Callable, Mapping, Sequence

from tfcompat._checkpoints import settings
from tfcompat._checkpoints.archive import Archive
from tfcompat._checkpoints.extras import Extras, paired
from tfcompat._devices import strategies
from tfcompat._model_state.optimizer_state import OptimizerState
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Variable
from tfcompat._platform.tf import tf
from tfcompat._steps.replicas.trace import Manner, on_replicas, one_trace_at_a_time

logger = logging.getLogger("tfcompat")


class OptimizerPlan:
    """It makes the optimizers' variables, but changes none."""

    def __init__(self, file: Archive, weights: Mapping[str, Any]) -> None:
        """``weights`` are those that are being loaded, by array."""
        self._file, self._weights = file, weights
        #: Each variable's name, the variable, and its array or the number to fill it with.
        self.values: list[tuple[str, Any, str | float]] = []
        #: To be called once they have their values.
        self.then: list[Callable[[], object]] = []

    def check(self, name: str, state: OptimizerState, saved: dict[str, Any]) -> None:
        """Refuse an optimizer that can have nothing to do with the saved one."""
        if saved["class"] != state.kind:
            raise self._file.misfit(
                f"the optimizer {name!r} is {state.kind}, but in the file {saved['class']}",
                "Use that one; or for the weights alone, pass restore_optimizer=False.",
            )
        if not {*saved["slots"], *saved.get("order", ())} <= set(self._weights):
            raise self._file.misfit(
                f"the optimizer {name!r} trains weights that are not being loaded",
                "Put their models in the dict too.",
            )

    def add(
        self,
        name: str,
        state: OptimizerState,
        saved: dict[str, Any],
        trainable: Sequence[Variable] = (),
        outer: tuple[OptimizerState, ...] = (),
    ) -> None:
        """Plan one optimizer.

        ``trainable`` are the weights of the model that it was compiled into, if any.
        """
        settings.observe(state)
        self.then.append(functools.partial(settings.observe, state, by_user=False))
        extras = self._built(state, saved, trainable, outer)
        self._add_slots(name, state, saved)
        for key, variable in state.scalars().items():
            if key in saved["scalars"]:
                self.values.append((f"{name}'s {key}", variable, saved["scalars"][key]))
            elif key == "momentum_product":  # It was saved before its first step.
                self.values.append((f"{name}'s {key}", variable, state.start_of(key)))
        if "order" in saved:
            self._add_extras(name, state, saved, extras, outer)
        elif extras.variables or extras.optimizers:
            self._leave_extras(name, state, saved, extras)

    def _built(
        self,
        state: OptimizerState,
        saved: dict[str, Any],
        trainable: Sequence[Variable],
        outer: tuple[OptimizerState, ...],
    ) -> Extras:
        # Newer optimizers take their weights only once, so they must get all that they will train.
        met = [self._weights[array] for array in saved.get("order", saved["slots"])]
        ordered = (*met, *trainable) if "order" in saved else (*trainable, *met)
        weights = list({id(each): each for each in ordered}.values())

        def lacks_some(extras: Extras) -> bool:
            slots = ((state.slots(self._weights[a]), each) for a, each in saved["slots"].items())
            return (
                any(len(own or ()) < len(each) for own, each in slots)
                or len(extras.variables) < len(saved.get("variables", ()))
                or len(extras.optimizers) < len(saved.get("inner", ()))
            )

        def extras() -> Extras:
            return Extras(state, self._weights, outer)

        if saved["slots"] or lacks_some(extras()):
            state.storage.build(weights)
        if weights and lacks_some(extras()):
            _trace_an_update(state, met or weights)
        return extras()

    def _add_slots(self, name: str, state: OptimizerState, saved: dict[str, Any]) -> None:
        for array, variable in self._weights.items():
            own, slots = state.slots(variable), saved["slots"].get(array)
            if own is not None and slots is not None and set(own) != set(slots):
                raise self._file.misfit(
                    f"the optimizer {name!r} keeps {sorted(own)} for each weight, but in the file "
                    f"{sorted(slots)}",
                    "Give it the same settings, or pass restore_optimizer=False.",
                )
            if own is None and slots and variable.trainable:
                raise self._used_otherwise(name)
            for key, slot in (own or {}).items():
                source = state.start_of(key) if slots is None else slots[key]
                self.values.append((f"{name}'s {key}", slot, source))

    def _add_extras(
        self,
        name: str,
        state: OptimizerState,
        saved: dict[str, Any],
        extras: Extras,
        outer: tuple[OptimizerState, ...],
    ) -> None:
        met = [array for array in state.storage.in_order(self._weights) if array in saved["slots"]]
        if met != [array for array in saved["order"] if array in met]:
            raise self._used_otherwise(name)  # Its lists may follow that order.
        variables = paired(extras.variables, saved["variables"])
        optimizers = paired(extras.optimizers, saved["inner"])
        if variables is None or optimizers is None:
            own = {each.place for each in (*extras.variables, *extras.optimizers)}
            stored = {each["place"] for each in (*saved["variables"], *saved["inner"])}
            raise self._file.misfit(
                f"the optimizer {name!r} and the file's differ in "
                f"{min(stored - own or own - stored or own)}",
                "Give it the same settings. If it makes its variables in its first step, run one "
                "before you load. For the weights alone, pass restore_optimizer=False.",
            )
        for variable, described in variables:
            self.values.append((f"{name}'s {variable.path}", variable.value, described["array"]))
        for optimizer, described in optimizers:
            inner = f"{name}/{optimizer.path}", OptimizerState(optimizer.value)
            self.check(*inner, described)
            self.add(*inner, described, outer=(*outer, state))

    def _leave_extras(
        self, name: str, state: OptimizerState, saved: dict[str, Any], extras: Extras
    ) -> None:
        steps = saved["scalars"].get("iterations")
        if saved["slots"] or state.steps() or (steps and self._file[steps]):
            logger.warning(
                "The checkpoint %s does not hold all of the optimizer %r. %s stays as it is, so "
                "training will not go on exactly as it would have.",
                self._file.path,
                name,
                [*extras.variables, *extras.optimizers][0].path,
            )

    def _used_otherwise(self, name: str) -> Exception:
        return self._file.misfit(
            f"the optimizer {name!r} has already been used with other weights, or in another order",
            "Load into a new optimizer.",
        )


def _trace_an_update(state: OptimizerState, weights: list[Variable]) -> None:
    """For an optimizer that makes some of its variables only then. The update is never run."""
    strategy = strategies.active() or runtime.default_strategy()

    def update(*_: object) -> None:
        state.given.apply_gradients([(tf.zeros_like(each), each) for each in weights])

    def step(_: object) -> list[Any]:
        on_replicas(strategy, update, [], [], Manner())
        return []

    with one_trace_at_a_time(), runtime.compiling_functions():
        runtime.compile(step, [])
