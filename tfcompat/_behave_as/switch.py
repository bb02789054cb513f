"""Turn an earlier release's behaviour on, in this process and in its children."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import Iterable, Mapping

from tfcompat._behave_as import plan as plans
from tfcompat._behave_as.importing import Importer
from tfcompat._behave_as.report import BehaviorReport
from tfcompat._behave_as.stages import Stages
from tfcompat._common.state import Part, state
from tfcompat._errors import TfCompatError, UnsupportedError
from tfcompat._platform import packages
from tfcompat._platform.named_release import NamedRelease
from tfcompat._releases import Release, names

#: A child process learns from these what to behave as.
RELEASE_VARIABLE, WITHOUT_VARIABLE = "TFCOMPAT_AS", "TFCOMPAT_AS_WITHOUT"
#: On a child's ``PYTHONPATH``, this folder makes it read them.
STARTUP = Path(__file__).with_name("startup")
_FRAMEWORKS = ("tensorflow", "keras", "tf_keras")


class Behavior(Part):
    """What has been asked for."""

    outlives_reset = True

    def __init__(self) -> None:
        self.plan: plans.Plan | None = None
        #: Its parent asked for it, so the process may still ask for something else.
        self.is_inherited = False
        self.undo = contextlib.ExitStack()


def behave_as(release: str, without: Iterable[str]) -> BehaviorReport:
    """Check the request, and carry it out unless that has been done."""
    installed = packages.distributions()
    named, left_out = names.earlier(release), plans.known_changes(without)
    plan = plans.make(named, plans.installed_tensorflow(installed), left_out)
    with state.lock:
        behavior = state.of(Behavior)
        before, imported = behavior.plan, [name for name in _FRAMEWORKS if name in sys.modules]
        # What the command line leaves out holds for a script that names the same release.
        if before and before.named.line == named.line and left_out <= before.without:
            if behavior.is_inherited or left_out == before.without:
                return before.report()
        if before and (imported or not behavior.is_inherited):
            but = f" without {', '.join(sorted(before.without))}" * bool(before.without)
            raise UnsupportedError(
                f"TensorFlow already behaves as {before.named.line}{but}, and a process has only "
                "one behaviour. Remove one of the calls, or start a new process or kernel."
            )
        if imported and not plan.is_native:
            raise UnsupportedError(
                f"behave_as comes too late: {imported[0]} is already imported. Call it before all "
                "other imports (in a notebook, restart the kernel first), or start the program "
                f"with: tfcompat run SCRIPT --as {named.line}"
            )
        _start(plan, installed, is_inherited=False)
        if not plan.is_native or before:
            os.environ.update(variables_for(named, left_out, os.environ))
    return plan.report()


def inherit() -> None:
    """Behave as the parent process asked. If that cannot be, the import of TensorFlow fails."""
    try:
        named = names.earlier(os.environ[RELEASE_VARIABLE])
        without = plans.known_changes(os.environ.get(WITHOUT_VARIABLE, "").split())
        installed = packages.distributions()
        plan = plans.make(named, plans.installed_tensorflow(installed), without)
        _start(plan, installed, is_inherited=True)
    except TfCompatError as error:
        problem, importer = error, Importer()

        def refuse() -> None:
            raise problem

        importer.before("tensorflow", refuse)
        state.of(Behavior).undo.enter_context(importer.in_front())


def _start(
    plan: plans.Plan, installed: Mapping[str, packages.Distribution], is_inherited: bool
) -> None:
    behavior = state.of(Behavior)
    stages = None if plan.is_native else Stages(plan, installed, _change_tensorflow)
    behavior.undo.close()
    if stages:
        behavior.undo.enter_context(stages.begun())
    behavior.plan, behavior.is_inherited = plan, is_inherited
    named = state.of(NamedRelease)
    named.line = plan.named.line
    named.imitates_tensorflow_1 = bool({"graph-mode", "tensorflow-1-names"} & plan.undone)


def _change_tensorflow(stages: Stages) -> None:
    from tfcompat._behave_as import tensorflow  # A child that never needs it starts sooner.

    tensorflow.change(stages)


def variables_for(
    release: Release | None, without: Iterable[str], variables: Mapping[str, str]
) -> dict[str, str]:
    """The variables with which a child behaves as that release; with ``None``, as its own."""
    if release is None:
        return {RELEASE_VARIABLE: ""} if variables.get(RELEASE_VARIABLE) else {}
    others = variables.get("PYTHONPATH", "").split(os.pathsep)
    return {
        RELEASE_VARIABLE: release.version,
        WITHOUT_VARIABLE: " ".join(sorted(without)),
        "PYTHONPATH": os.pathsep.join(dict.fromkeys([str(STARTUP), *filter(None, others)])),
    }
