"""Whether a saved optimizer's state belongs to the optimizer that it is loaded into."""

from __future__ import annotations

import logging
from typing import Any

from tfcompat._checkpoints import settings
from tfcompat._checkpoints.archive import Archive
from tfcompat._checkpoints.settings import RATE
from tfcompat._model_state.optimizer_state import OptimizerState

logger = logging.getLogger("tfcompat")

#: These decide which slots an optimizer has.
_STRUCTURAL = {"amsgrad", "centered"}
CHOICE = (
    "Pass restore_optimizer=True to go on with the file's optimizer state and learning rate, or "
    "restore_optimizer=False to start a new stage from its weights."
)


def goes_on(
    name: str, state: OptimizerState, saved: dict[str, Any], refrozen: bool, file: Archive
) -> bool:
    """Whether to restore it. ``refrozen``: it is to train other weights than it did."""
    seen = settings.observe(state)
    then = saved.get("settings") or {"compiled": {}, "asked": {}, "certain": False}
    if _STRUCTURAL & set(settings.differing(seen.compiled, then["compiled"])):
        return True  # The check of the slots refuses it.
    same_start = then["compiled"] and not (
        settings.differing(seen.compiled, then["compiled"])
        and settings.differing(seen.asked, then["asked"])
    )
    own = dict(seen.asked)
    rate = file[saved["scalars"][RATE]].item() if RATE in saved["scalars"] else None
    in_doubt = not then["certain"] and rate is not None and isinstance(own[RATE], float)
    compared = {key: value for key, value in own.items() if not (in_doubt and key == RATE)}
    found = [] if same_start else settings.differences(compared, then["compiled"])
    found += ["other weights are frozen"] if refrozen else []
    if found:
        logger.warning(
            "The optimizer %r is not set up as the one in %s: %s. So it keeps its own state and "
            "learning rate, and a new stage starts from the file's weights. %s",
            name,
            file.path,
            "; ".join(found),
            CHOICE,
        )
        return False
    if in_doubt and not same_start and settings.differing(own, {RATE: rate}):
        _doubt_rate(name, own[RATE], float(rate or 0), saved.get("trusts_rate", False), file)
    return True


def _doubt_rate(name: str, own: float, saved: float, trusts: bool, file: Archive) -> None:
    # The file does not say which rate its optimizer started with.
    problem = (
        f"the optimizer {name!r} has the learning rate {own:.7g} and the file {saved:.7g}, which "
        "may mean a new stage, or that the rate was moved during training"
    )
    if saved > own and not trusts:
        raise file.misfit(problem, CHOICE)
    logger.warning("The rate in %s is used, although %s. %s", file.path, problem, CHOICE)
