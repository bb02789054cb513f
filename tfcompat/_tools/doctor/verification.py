"""``doctor --verify``: have a child try the guarantees, and give each of its checks a verdict."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from tfcompat._errors import DeviceError
from tfcompat._tools import children
from tfcompat._tools.doctor.reporting import facts_of

CHECKS = {
    "fit": "one device trains as model.fit",
    "short_batch": "replicas train as one: a short batch",
    "coupled_loss": "replicas train as one: a coupled loss",
    "seed": "two seeded runs are the same",
    "portable": "portable mode trains as NumPy",
    "checkpoint": "a checkpoint resumes exactly",
    "speed": "no slower than model.fit",
}
FACTS = ("tfcompat", "python", "platform", "tensorflow", "keras", "devices", "left_out")


class Verdict(NamedTuple):
    """How one check went."""

    #: "ok", "failed", "skipped" or "not run".
    status: str
    detail: str
    #: The devices that it ran on.
    on: str = ""
    #: What was measured, if it is a finite number, and the most that passes.
    value: float | None = None
    limit: float | None = None


class Verification(NamedTuple):
    """What was found."""

    facts: dict[str, Any]
    verdicts: dict[str, Verdict]

    @property
    def passed(self) -> bool:
        """Whether each check has passed, or does not apply."""
        return all(each.status in ("ok", "skipped") for each in self.verdicts.values())


def verify(python: str, timeout: float, cluster: bool) -> Verification:
    """Try the guarantees under this interpreter. With ``cluster``, join the other workers."""
    variables = {"TF_CPP_MIN_LOG_LEVEL": "2"}
    if os.environ.get("TFCOMPAT_DEVICE", "").strip().lower() == "cpu":
        variables["CUDA_VISIBLE_DEVICES"] = "-1"  # Or plain fit would take a GPU.
    outcome = children.run(
        python,
        "tfcompat._tools.doctor.verifier",
        ["cluster"] * cluster,
        timeout=timeout,
        variables=variables,
    )
    return judged(facts_of(outcome))


def judged(facts: dict[str, Any]) -> Verification:
    """The verdicts on what a child has told."""
    if "devices" not in facts:
        cause, _ = facts.get("check:start") or facts.get("check:exit") or ("it said nothing", "")
        raise DeviceError(
            f"Nothing could be verified: {cause} (`tfcompat doctor` examines the installation)."
        )
    verdicts = {name: _verdict(name, facts) for name in CHECKS}
    if facts.get("check:exit"):
        verdicts["exit"] = Verdict("failed", facts["check:exit"][0])
    return Verification({name: facts[name] for name in FACTS}, verdicts)


def _verdict(name: str, facts: dict[str, Any]) -> Verdict:
    if f"check:{name}" not in facts:
        return Verdict("not run", "an earlier check ended the process")
    error = facts[f"check:{name}"]
    return Verdict("failed", error[0]) if error else Verdict(*facts[f"verdict:{name}"])
