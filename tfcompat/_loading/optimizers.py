"""A saved optimizer of any generation, with its state."""

from __future__ import annotations

import inspect
import re
from typing import Any

from tfcompat._loading import formulas, private, settings, weights
from tfcompat._loading.context import Context, NoEqual
from tfcompat._loading.description import Array, Config, Training
from tfcompat._loading.objects import Objects, of_keras
from tfcompat._model_state import decay as decaying
from tfcompat._model_state.optimizer_state import NADAM_STEPS, OptimizerState, nadam_factors
from tfcompat._platform.generations import framework
from tfcompat._platform.meanings import updates
from tfcompat._platform.protocols import Model
from tfcompat._platform.slots import SLOTS
from tfcompat._platform.tf import dims, has

#: From 2.11 most optimizers list these slots weight by weight, and only the others kind by kind.
_PAIRED = ("m", "v", "accum_grad", "accum_var", "accumulator", "linear")
#: All optimizers that have these take them, though not by name.
_CLIPPING = ("clipnorm", "clipvalue", *["global_clipnorm"] * has.optimizer_clips)


def _inner(spec: Config) -> Config:
    return spec.settings.get("inner_optimizer") or spec.settings.get("optimizer") or spec


def make(saved: Config, objects: Objects, context: Context) -> Any:
    """Raises ``NoEqual`` if this release has no such optimizer."""
    spec = _inner(saved)
    if objects.users_class(spec) is not None and not of_keras(_kind(spec), ("optimizers",)):
        return objects.make(spec)
    cls = of_keras(_kind(spec), ("optimizers", "optimizers.experimental"))
    if not inspect.isclass(cls) or spec.kind.startswith("Addons"):
        raise NoEqual(f"needs the optimizer {spec.kind}; pass it in custom_objects")
    idle = ("name", "schedule_decay", *["ema_"] * (not spec.settings.get("use_ema")))
    given = {k: v for k, v in spec.settings.items() if v is not None and not k.startswith(idle)}
    rate, decay = given.pop("lr", given.pop("learning_rate", None)), given.pop("decay", 0)
    rate = objects.make(rate) if isinstance(rate, Config) else rate
    extra = {key: given.pop(key) for key in _CLIPPING if key in given}
    if cls.__name__ == "Nadam":
        decay = 0
        extra.update({} if hasattr(cls, "update_step") else {"schedule_decay": _nadam_pace(spec)})
    if has.keras3 and _has_earlier_formulas(spec):  # So that it keeps them when it is saved again.
        extra["name"] = formulas.LEGACY + cls.__name__
    lacks_decay = hasattr(cls, "update_step") and not hasattr(cls, "decay")
    extra.update({"decay": decay} if decay and not lacks_decay else {})
    taken, refused = settings.fitted(cls, given, is_layer=False)
    if refused:
        context.notes.append(
            f"The optimizer's {', '.join(refused)} is left out: Keras {has.keras} lacks it."
        )
    optimizer: Any = cls(*[rate] * (rate is not None), **taken, **extra)
    if decay and lacks_decay:
        decaying.give(optimizer, decay)
    _keep_formulas(optimizer, spec, context)
    if saved is spec or not has.global_policy:
        return optimizer
    context.notes.append("The optimizer's loss scale starts again from its first value.")
    return framework.loss_scaler_class()(optimizer)


def _keep_formulas(optimizer: Any, spec: Config, context: Context) -> None:
    is_earlier = _has_earlier_formulas(spec)
    if is_earlier and hasattr(optimizer, "update_step"):
        is_first_kind = context.from_standalone or "lr" in spec.settings
        formulas.give_earlier(optimizer, _nadam_pace(spec), skips_rows=not is_first_kind)
    elif not is_earlier and hasattr(optimizer, "get_slot"):
        formulas.give_later(optimizer)
    elif has.keras3 and not context.from_keras3:
        updates.update_as_in_keras_2(optimizer)


def _nadam_pace(spec: Config) -> float:
    """The pace of its momentum's schedule, which some releases save as its decay."""
    if not _has_earlier_formulas(spec):
        return 1.0
    return spec.settings.get("schedule_decay", spec.settings.get("decay") or formulas.EARLIER_PACE)


def _kind(spec: Config) -> str:
    return spec.kind.rpartition(">")[2]


def restore(model: Model, training: Training, pairing: weights.Pairing, keras: str) -> None:
    """Raises ``NoEqual``, before any value has changed, if the state does not fit."""
    if len(training.listed) <= 2 and not training.slots and not _steps(training):
        if not any(each.shape for each in training.listed):
            return
    variables, state = pairing.trainable(), OptimizerState(model.optimizer)
    if state.kind not in SLOTS or not variables:
        raise NoEqual(f"the layout of a {state.kind}'s state is not known")
    if re.fullmatch(r"2\.0\.[0-5]", keras):  # It sorted the weights by name for its optimizer.
        variables.sort(key=lambda each: "/".join(pairing.pairs[id(each)][1].name.split("/")[2:]))
    private.make_slots_for_fit(model)
    state.storage.adopt(model.trainable_weights)
    state.storage.build(model.trainable_weights)
    own = [state.slots(each) or {} for each in variables]
    spec = _inner(training.arguments["optimizer"])
    if training.slots:
        saved = [training.slots.get(pairing.pairs[id(each)][1], {}) for each in variables]
        product = training.scalars.get("momentum_cache")
    else:
        names = [name for name in SLOTS[state.kind] if name in own[0]]
        saved, product = _from_list(training.listed, names, len(variables), spec)
    pairs = []
    for slots, arrays in zip(own, saved):
        if arrays and not set(slots) <= set(arrays):
            raise NoEqual(f"it has {sorted(arrays)} for each weight, and needs {sorted(slots)}")
        pairs += [(slots[name], arrays[name]) for name in slots if arrays]
    if any(tuple(dims(slot) or ()) != array.shape for slot, array in pairs):
        raise NoEqual("it was made for other weights than those that are trainable")
    weights.assign(pairs)
    scalars, steps = state.scalars(), _steps(training)
    values = {
        "iterations": steps,
        "momentum_product": product.read() if product else _product(model, spec, steps),
    }
    framework.assign([(scalars[name], value) for name, value in values.items() if name in scalars])


def _steps(training: Training) -> int:
    """The oldest optimizers that need no count of their steps save none."""
    counts = [training.scalars.get("iter"), *training.listed[:1]]
    return next((int(each.read()) for each in counts if each and not each.shape), 0)


def _product(model: Model, spec: Config, steps: int) -> float:
    """Nadam's running product, which some releases do not save. It soon rounds to 0."""
    beta = OptimizerState(model.optimizer).settings().get("beta_1", 0)
    steps = min(steps, NADAM_STEPS)
    return float(beta**steps * nadam_factors(_nadam_pace(spec))[steps])


def _is_newest(spec: Config) -> bool:
    """Whether the optimizer was saved by the generation that began with 2.11."""
    return "use_ema" in spec.settings


def _has_earlier_formulas(spec: Config) -> bool:
    return not _is_newest(spec) or str(spec.settings.get("name")).startswith(formulas.LEGACY)


def _from_list(
    listed: list[Array], names: list[str], count: int, spec: Config
) -> tuple[list[dict[str, Array]], Array | None]:
    """The slots come last, after at most three counters."""
    is_newest = _is_newest(spec)
    if not is_newest and _kind(spec) == "Adam" and "vhat" not in names and len(listed) > 3 * count:
        listed = listed[:-count]  # The oldest have stubs for the slots that they do not need.
    if not names:
        return [{} for _ in range(count)], None
    if _kind(spec) == "Nadam" and listed[-2 * count - 1 :][0].shape:  # Its product comes last.
        listed = [*listed[: -2 * count - 1], listed[-1], *listed[-2 * count - 1 : -1]]
    counters, slots = listed[: -len(names) * count], listed[-len(names) * count :]
    if (
        len(slots) != len(names) * count
        or len(counters) > 3
        or any(each.shape for each in counters)
    ):
        raise NoEqual("it was made for other weights than those that are trainable")
    paired = [name for name in names if is_newest and name in _PAIRED]
    order = [(at, name) for at in range(count) for name in paired]
    order += [(at, name) for name in names if name not in paired for at in range(count)]
    found: list[dict[str, Array]] = [{} for _ in range(count)]
    for (at, name), array in zip(order, slots):
        found[at][name] = array
    # Keras 3 has its learning rate among them, unless that is a schedule.
    has_rate = "loss_scale_factor" in spec.settings and not isinstance(
        spec.settings["learning_rate"], Config
    )
    return found, next(iter(counters[1 + has_rate :]), None)
