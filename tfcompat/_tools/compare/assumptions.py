"""What ``--portable`` changes in a script, and what the user must do to get the same results."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

#: For what a script draws before it calls ``set_deterministic``, if it ever does.
SEED = 0


class Assumption(NamedTuple):
    """One change. A record holds its key in ``ASSUMPTIONS``."""

    made: str
    remedy: str


ASSUMPTIONS = {
    "seed": Assumption(
        f"The script never calls set_deterministic, so it was given the seed {SEED}.",
        f"Call tfcompat.set_deterministic({SEED}, ops=False, portable=True) at its top.",
    ),
    "early_seed": Assumption(
        "The script builds a model or draws random numbers before it calls set_deterministic, so "
        f"those were given the seed {SEED}.",
        "Move that call to its top.",
    ),
    "portable": Assumption(
        "set_deterministic was run with portable=True, which the script does not pass.",
        "Add portable=True to each call.",
    ),
    "fit": Assumption(
        "model.fit was run as tfcompat.fit_dataset, which portable mode needs.",
        "Replace each model.fit(...) with tfcompat.fit_dataset(model, ...).",
    ),
    "scope": Assumption(
        "The script never asks for a strategy, so it was run inside tfcompat.strategy_scope.",
        "Build and compile the model inside `with tfcompat.strategy_scope():`.",
    ),
    "fit_generator": Assumption(
        "model.fit_generator was run as tfcompat.fit_dataset, which portable mode needs.",
        "Replace each model.fit_generator(...) with tfcompat.fit_dataset(model, ...).",
    ),
}


def of_record(record: Mapping[str, Any]) -> list[str]:
    """The keys of the changes that a run had. Early baselines name them among their warnings."""
    return [
        key
        for key, assumption in ASSUMPTIONS.items()
        if key in record.get("assumed", ()) or assumption.made in record["warnings"]
    ]
