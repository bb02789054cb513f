"""One rule a file. Rewrites come first, so that nothing is reported which they remove."""

from __future__ import annotations

from typing import Callable, Iterable

from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.rules import (
    augmentation,
    continuation,
    contrib,
    converted_model,
    generators,
    history_keys,
    learning_rate,
    paired_draws,
    replica_calls,
    seeding,
    stale_imports,
    tpu_fit,
    tpu_setup,
    upsampling,
    variable_names,
)
from tfcompat._tools.migrate.script import Script

RULES: dict[str, Callable[[Script], Iterable[Finding]]] = {
    "TFC101": tpu_setup.find,
    "TFC102": converted_model.find,
    "TFC103": seeding.find,
    "TFC104": replica_calls.find,
    "TFC105": generators.find,
    "TFC106": stale_imports.find,
    "TFC107": tpu_fit.find,
    "TFC201": continuation.find,
    "TFC202": augmentation.find,
    "TFC203": paired_draws.find,
    "TFC204": upsampling.find,
    "TFC205": learning_rate.find,
    "TFC206": history_keys.find,
    "TFC207": variable_names.find,
    "TFC208": contrib.find,
}
