"""A run's stages: each lasts for as long as the model is compiled in one way."""

from __future__ import annotations

import contextlib
import enum
import logging
from typing import Any

from tfcompat._checkpoints import entries, settings
from tfcompat._checkpoints.archive import Archive
from tfcompat._checkpoints.recompiled import CHOICE
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import nest, tf

logger = logging.getLogger("tfcompat")


class Relation(enum.Enum):
    """What a call of ``fit_dataset`` is to the run in the file."""

    SAME = enum.auto()
    NEXT = enum.auto()
    #: The script was started again, and this stage is over.
    EARLIER = enum.auto()


def describe(model: Model, epochs: range) -> dict[str, Any]:
    """The stage that is about to start."""
    setup: dict[str, Any] = {"loss": _loss_names(getattr(model, "loss", None))}
    for place, state in entries.optimizers_of(model).items():
        prefix = "" if place == "optimizer" else f"{place}'s "
        setup[place] = state.kind
        setup.update((prefix + key, value) for key, value in settings.observe(state).asked.items())
    return {"setup": setup, "frozen": entries.frozen_paths(model), "until": epochs.stop}


def _loss_names(losses: object) -> str:
    """The same whether a loss is given as a name, a function or an object."""
    names = set()
    for loss in nest.flatten(losses):
        with contextlib.suppress(ValueError):
            loss = tf.keras.losses.get(loss) if isinstance(loss, str) else loss
        name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
        names.add("none" if loss is None else name.replace("_", "").lower())
    return ", ".join(sorted(names - {"none"})) or "none"


def _differences(own: dict[str, Any], saved: dict[str, Any]) -> list[str]:
    found = settings.differences(own["setup"], saved["setup"])
    return found if own["frozen"] == saved["frozen"] else [*found, "other weights are frozen"]


def earlier(own: dict[str, Any], run: dict[str, Any]) -> dict[str, Any] | None:
    """The finished stage of the run that this one repeats, if any."""
    stages = run.get("earlier_stages", ())
    alike = (each for each in stages if not _differences(own, each))
    return next((each for each in alike if own["until"] <= each["until"]), None)


def is_over(run: dict[str, Any]) -> bool:
    """Whether the run's last stage came to its end."""
    return bool(run["stopped"] or run["epoch"] >= run["stage"]["until"])


def relation(own: dict[str, Any], epochs: range, file: Archive, restore: bool | None) -> Relation:
    """Raises where the user has to choose. ``restore`` is that choice."""
    run = file.manifest["fit"]
    if earlier(own, run):
        return Relation.EARLIER
    found, done = "; ".join(_differences(own, run["stage"])), run["epoch"]
    if not found or restore:
        return Relation.SAME
    if done >= epochs.stop:
        raise file.misfit(
            f"the model is compiled for a new stage ({found}), but epochs={epochs.stop} leaves "
            f"none to train after the file's {done}",
            f"Count epochs from the start of the run, as in epochs={done + max(1, len(epochs))}, "
            "or give this stage a file of its own.",
        )
    if restore is None:
        if not (is_over(run) or epochs.start == done):
            raise file.misfit(
                f"its run was cut off after epoch {done}, and the model is now compiled in another "
                f"way ({found})",
                CHOICE,
            )
        logger.warning(
            "A new stage starts after epoch %d of %s, as %s. It takes the weights, but neither the "
            "file's optimizer state nor its learning rate. Pass restore_optimizer=False to confirm "
            "that, or True to restore them.",
            done,
            file.path,
            found,
        )
    return Relation.NEXT
