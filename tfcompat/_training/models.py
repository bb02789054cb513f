"""What we check and remember about a model."""

from __future__ import annotations

import dataclasses
import weakref
from typing import Any

from tfcompat._common.mode import Mode
from tfcompat._common.state import Part, state
from tfcompat._devices import strategies
from tfcompat._errors import InputError
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Model, Strategy, Variable
from tfcompat._platform.tf import tf
from tfcompat._steps.cache import ProgramCache


@dataclasses.dataclass
class Memory:
    """Lives as long as the model, so nothing in it may refer to the model."""

    #: Epochs trained, which decides the next order of examples.
    epochs: int = 0
    #: Steps trained, which decides the next masks in portable mode.
    steps: int = 0
    #: The model turned out to need floats where it was given integers or booleans.
    needs_floats: bool = False
    #: The inputs that it was last given, described so that a checkpoint can build it again.
    inputs: Any = None
    #: Why its optimizer's state cannot be saved, if it has trained where that is so.
    checkpoint_obstacle: str | None = None
    #: The variables from which its programs read ``class_weight``.
    class_tables: list[Any] = dataclasses.field(default_factory=list)
    compilation: Any = None
    programs: ProgramCache = dataclasses.field(default_factory=ProgramCache)
    #: For each mode, what stood in ``model.train_function`` and its like when it last ran.
    function_marks: dict[Mode, object] = dataclasses.field(default_factory=dict)


class _Memories(Part):
    def __init__(self) -> None:
        self.by_model: weakref.WeakKeyDictionary[Model, Memory] = weakref.WeakKeyDictionary()


def memory_of(model: Model) -> Memory:
    """The model's memory, without programs from before its last ``compile``."""
    memory = state.of(_Memories).by_model.setdefault(model, Memory())
    compilation = framework.compilation(model)
    if memory.compilation is not compilation:
        memory.compilation, memory.programs, memory.function_marks = compilation, ProgramCache(), {}
    return memory


def strategy_for(model: Model, mode: Mode) -> Any:
    """Check that the model can run in this mode, and return the strategy it was built under."""
    if not isinstance(model, tf.keras.Model):
        kind = f"{type(model).__module__}.{type(model).__name__}"
        raise InputError(f"model must be a tf.keras.Model, not a {kind}. Build it from tf.keras.")
    if runtime.inside_function():
        raise InputError(
            "This call runs a loop of its own, so it cannot be made inside a tf.function. Make it "
            "outside, or call the model directly."
        )
    if mode is not Mode.PREDICT and framework.compilation(model) is None:
        raise InputError("The model is not compiled. Call model.compile(optimizer, loss) first.")
    if mode is Mode.TRAIN and model.optimizer is None:
        raise InputError("The model has no optimizer. Pass one to model.compile.")

    active, variables = strategies.active(), framework.variables(model)
    strategy = framework.strategy_of(model)
    if strategy is None:
        undecided = not variables or any(map(runtime.is_distributed, variables))
        strategy = active if undecided and active is not None else strategies.for_plain_models()
    if active is not None and active is not strategy:
        raise InputError(
            f"The model was built under {strategies.describe(strategy)}, but the active scope has "
            f"another strategy, {strategies.describe(active)}. Build and compile the model inside "
            "that scope, or make this call outside it."
        )
    strategies.check_usable(strategy)
    _check_built_together(model, mode, strategy, variables)
    runtime.prepare(strategy)
    return strategy


def _check_built_together(
    model: Model, mode: Mode, strategy: Strategy, variables: list[Variable]
) -> None:
    distributed = [runtime.is_distributed(variable) for variable in variables]
    if runtime.variable_strategy(strategy).num_replicas_in_sync == 1:
        apart = any(distributed) and strategies.is_default(strategy)
    else:
        apart = not all(distributed) or (
            mode is not Mode.PREDICT and not framework.compiled_under(model, strategy)
        )
    if apart:
        raise InputError(
            "Parts of the model were made under another strategy than the rest. Create its layers, "
            "optimizer and metrics, and compile it, all inside one tfcompat.strategy_scope."
        )
