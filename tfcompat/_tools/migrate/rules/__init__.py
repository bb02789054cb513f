"""One rule a file. Rewrites come first, so that nothing is reported which they remove."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator, Sequence, Tuple

import libcst as cst

from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.rules import (
    addons,
    augmentation,
    backend_functions,
    continuation,
    contrib,
    converted_model,
    generators,
    history_keys,
    keras2_behavior,
    keras2_parts,
    keras_imports,
    learning_rate,
    mirrored_fit,
    model_loading,
    moved_names,
    numpy_aliases,
    old_meanings,
    paired_draws,
    penalties,
    predicted_probabilities,
    python_names,
    removed_names,
    renamed_arguments,
    replica_calls,
    reset_states,
    seeding,
    sessions,
    shape_lists,
    stale_imports,
    symbolic_losses,
    tf1_names,
    tpu_fit,
    tpu_setup,
    upsampling,
    variable_names,
)
from tfcompat._tools.migrate.script import Script

Rules = Sequence[Tuple[str, Callable[[Script, Project], Iterable[Finding]]]]

KERAS2_BEHAVIOR = "TFC120"
#: One finding of these keeps a project from moving to Keras 3.
OBSTACLES: Rules = (
    ("TFC208", contrib.find),
    ("TFC209", addons.find),
    ("TFC210", keras2_parts.find),
    ("TFC211", sessions.find),
)
#: These have nothing to do with moving, and only report.
HAZARDS: Rules = (
    ("TFC201", continuation.find),
    ("TFC202", augmentation.find),
    ("TFC203", paired_draws.find),
    ("TFC204", upsampling.find),
    ("TFC207", variable_names.find),
)
_FOR_TPUS: Rules = (
    ("TFC101", tpu_setup.find),
    ("TFC102", converted_model.find),
    ("TFC107", tpu_fit.find),
)
_FOR_ANY_KERAS: Rules = (
    ("TFC119", numpy_aliases.find),
    ("TFC215", python_names.find),
    ("TFC216", mirrored_fit.find),
    *HAZARDS,
)
FOR_KERAS3: Rules = (*_FOR_TPUS, *_FOR_ANY_KERAS)
FOR_KERAS2: Rules = (
    *_FOR_TPUS,
    ("TFC104", replica_calls.find),
    ("TFC106", stale_imports.find),
    ("TFC110", moved_names.find),
    ("TFC112", backend_functions.find),
    ("TFC108", keras_imports.find),
    ("TFC113", renamed_arguments.find),
    ("TFC115", predicted_probabilities.find),
    ("TFC116", reset_states.find),
    ("TFC117", shape_lists.find),
    ("TFC118", tf1_names.find),
    ("TFC121", penalties.find),
    ("TFC205", learning_rate.find),
    ("TFC206", history_keys.find),
    ("TFC212", old_meanings.find),
    ("TFC105", generators.find),
    ("TFC109", model_loading.find),
    (KERAS2_BEHAVIOR, keras2_behavior.find),
    ("TFC103", seeding.find),
    ("TFC210", removed_names.find),
    ("TFC213", symbolic_losses.find),
    *_FOR_ANY_KERAS,
)


def findings(script: Script, project: Project, rules: Rules) -> Iterator[tuple[str, Finding]]:
    """Each with its code. Code that is silenced, or that Keras 3 does not run, has none."""
    ours = (script.variable(n) for n in script.all(cst.Name) if n.value == "tfcompat")
    is_taken = any(each and each.targets and script.meaning(each) != "tfcompat" for each in ours)
    for code, rule in rules:
        for finding in rule(script, project):
            if is_taken and any("tfcompat." in edit.text for edit in finding.edits):
                reason = "Not rewritten: the script has a tfcompat of its own."
                finding = Finding(finding.node, f"{finding.message} {reason}")
            if (
                not script.is_ignored(finding.node)
                and script.needs_keras3(finding.node) is not False
            ):
                yield code, finding
