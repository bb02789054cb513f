"""Suggest why two runs part, from the settings in which they differ."""

from __future__ import annotations

import re
from typing import Callable

from tfcompat._tools.compare.differences import BY_AGE, OF_THE_DATA, Difference, Record, Stage

_IGNORED_LR = "If the script passes lr=, write learning_rate=: from 2.11 on, Keras ignores lr=."
_OWN_DRAWS = (
    "Each release draws its own {}, also from one seed. Run with --portable to see past it."
)
_DRAWING = re.compile(r"\(\w*(Dropout|Noise|Random)")
_NOT_RESTORED = (
    "The script lacks a seed, or its {} are among the few draws that --as cannot restore. Compare "
    "two runs on one release to tell which."
)
_NO_SEED = "The script may lack a seed. Call tfcompat.set_deterministic, or run with --portable."


def likely(
    difference: Difference,
    change: Record | None,
    trainings: tuple[Record, Record],
    runs: tuple[Record, Record],
) -> str | None:
    """The cause of the first difference, if the records point to one.

    ``change`` is what second runs have found in a step.
    """
    first, other = trainings

    def changed(relevant: Callable[[str], bool]) -> str:
        before, after = first["settings"], other["settings"]
        names = [n for n in before if relevant(n) and after.get(n, before[n]) != before[n]]
        return " ".join(f"{_spelled(n, first)} is {after[n]}, not {before[n]}." for n in names[:3])

    def of_the_layers(name: str) -> bool:
        elsewhere = name.startswith("optimizer") or name.endswith("_initializer")
        return not elsewhere and name not in (*OF_THE_DATA, "loss")

    def by_chance(what: str) -> str | None:
        if runs[0]["seed"] != runs[1]["seed"]:
            return f"The seed is {runs[1]['seed']}, not {runs[0]['seed']}."
        if runs[0]["portable"] and runs[1]["portable"]:
            return None
        if runs[1]["behaves_as"] and runs[0]["versions"] != runs[1]["versions"]:
            return _NOT_RESTORED.format(what)
        same = all(
            runs[0]["versions"][n] == runs[1]["versions"][n] for n in ("tensorflow", "keras")
        )
        if same:
            return _NO_SEED if runs[0]["seed"] is None else None
        return _OWN_DRAWS.format(what)

    path = "" if difference.path.startswith(BY_AGE) else difference.path
    layer = path.rpartition(":")[2].rpartition("/")[0]
    if difference.stage == Stage.MODEL:
        return changed(lambda name: of_the_layers(name) and name.startswith(layer)) or None
    if difference.stage == Stage.INITIAL_WEIGHTS:
        initializers = changed(lambda name: name.startswith(layer) and "initializer" in name)
        return initializers or by_chance("initial weights")
    if difference.stage == Stage.DATA:
        if first["through"] == other["through"] == "model.fit":
            return changed(OF_THE_DATA.__contains__) or by_chance("order of examples in model.fit")
        return changed(OF_THE_DATA.__contains__) or (
            "The script loads or shuffles differently; Dataset.shuffle, say, differs by release."
        )
    if difference.stage == Stage.LENGTH:
        return changed(OF_THE_DATA.__contains__) or None
    # The optimizer has had no part in the first step's loss.
    in_update = change["kind"] == "update" if change else difference.step != 1
    optimizer = changed(lambda name: name.startswith("optimizer") and in_update)
    if "learning_rate" in optimizer:
        optimizer += f" {_IGNORED_LR}"
    draws = any(
        n.endswith(("/rate", "dropout", "/stddev")) and v != "0"
        for n, v in first["settings"].items()
    )
    if change:
        draws = change["kind"] == "output" and bool(_DRAWING.search(change["name"]))
    return optimizer or changed(of_the_layers) or (by_chance("masks") if draws else None)


def symptom(
    difference: Difference, change: Record | None, training: Record | None, run: Record
) -> str:
    """One line about a difference, in which ``suspects`` looks for the signs of a change."""
    settings = training["settings"] if training else {}
    hints = [settings.get("loss", ""), settings.get("optimizer", "")]
    hints += [training["through"]] if training else []
    hints += ["portable"] * run["portable"]
    hints += [name for name in settings if name.startswith("optimizer/clip")]
    hints += ["mask"] * any(
        n.endswith("mask_value") or (n.endswith("mask_zero") and v == "True")
        for n, v in settings.items()
    )
    what = [change["kind"], change["name"]] if change else [difference.stage.name, difference.path]
    return " ".join([*what, *hints])


def _spelled(name: str, training: Record) -> str:
    """``dense_1.activation`` for ``layers/1/activation``."""
    path, _, setting = name.rpartition("/")
    for where, weight in (training["initial"] or {}).items():
        if path and where.rpartition(":")[2].startswith(f"{path}/"):
            return f"{weight['name'].rpartition('/')[0]}.{setting}"
    return name.replace("/", ".")
