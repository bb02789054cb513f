"""Write the new file beside its place, check it, and only then give it its name."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any, ContextManager, NamedTuple

import numpy as np

from tfcompat._errors import InputError, TfCompatError, UnsupportedError
from tfcompat._tools import children
from tfcompat._tools.convert import origins
from tfcompat._tools.environments import cache, requirements


class Conversion(NamedTuple):
    """The arguments of the command."""

    old: Path
    new: Path
    #: The Python file with the user's classes and functions, or nothing.
    custom: str
    trust: bool
    check: bool
    tolerance: float
    #: The interpreter that runs the old file, in place of a pinned environment.
    old_python: str | None

    def require_paths(self) -> None:
        """Refuse paths that do not exist, before any environment is built."""
        for path in filter(None, (str(self.old), self.custom)):
            if not os.path.exists(path):
                raise InputError(f"There is no file or folder {path}.")
        if os.path.lexists(self.new):
            raise InputError(f"{self.new} exists, and is never overwritten. Give another name.")
        if self.old.resolve() in self.new.resolve().parents:
            raise InputError(f"{self.new} would be inside {self.old}. Give another name.")

    def run(self, python: str) -> dict[str, Any]:
        """The report. A file whose predictions differ is not kept."""
        self.new.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", "tfcompat-", str(self.new.parent)) as work:
            draft = Path(work, "draft", self.new.name)
            draft.parent.mkdir()
            report = self._child(python, "writing", work, old=str(self.old), draft=str(draft))
            report.update(difference=None, checked_on=None)
            if not self.check:
                report["unchecked"] = "--no-check was given"
            elif not report["unchecked"]:
                try:
                    report.update(self._compare(report, work))
                except TfCompatError as error:
                    report["unchecked"] = str(error).rstrip(".")
            report["written"] = (report["difference"] or 0) <= self.tolerance
            if report["written"]:
                self._publish(draft)
        del report["files"]
        return report

    def _publish(self, draft: Path) -> None:
        """Claim the name first, in a step that fails if anything has taken it meanwhile."""
        try:
            if draft.is_dir():
                self.new.mkdir()
            else:
                self.new.touch(exist_ok=False)
        except FileExistsError:
            raise InputError(
                f"{self.new} has appeared meanwhile, and is never overwritten. Give another name."
            ) from None
        os.replace(draft, self.new)

    def _child(self, python: str, module: str, work: str, **asked: object) -> dict[str, Any]:
        asked.update(work=work, out=f"{work}/{module}.npz", custom=self.custom, trust=self.trust)
        name = f"tfcompat._tools.convert.{module}"
        outcome = children.run(python, name, [json.dumps(asked)], timeout=None)
        answer = json.loads(outcome.result or "{}")
        if outcome.failure or "error" in answer:
            where = "plain Keras fails with the old file" if module == "plain_keras" else "it fails"
            problem = outcome.failure and f"{where}: {outcome.failure.message}"
            raise UnsupportedError(problem or answer["error"])
        return answer

    def _compare(self, report: dict[str, Any], work: str) -> dict[str, Any]:
        origin = origins.release_of(report["saved_by"], os.path.isdir(report["files"][0]))
        environment: ContextManager[str]
        if self.old_python:
            environment = contextlib.nullcontext(self.old_python)
        elif origin:
            lines = [requirements.Line(text) for text in origin[1]]
            environment = cache.environment(origin[0], lines)
        else:
            raise UnsupportedError(
                f"no release is known for {report['saved_by']!r}; use --old-python"
            )
        with environment as python:
            standalone = bool(origin and origin[1])
            answer = self._child(
                python, "plain_keras", work, files=report["files"], standalone=standalone
            )
        with np.load(f"{work}/plain_keras.npz") as old, np.load(f"{work}/writing.npz") as new:
            gaps = [_gap(old[key], new[key]) for key in old.files if key in new.files]
            difference = max(gaps) if old.files == new.files else 1.0
        return {"difference": difference, "checked_on": answer["tensorflow"]}


def _gap(old: np.ndarray, new: np.ndarray) -> float:
    """As a share of the largest old value. What cannot be subtracted differs by all of it."""
    if old.shape != new.shape or "U" in (old.dtype.kind, new.dtype.kind):
        return float(not np.array_equal(old, new))
    finite = np.isfinite(old)
    if not finite.any():
        raise UnsupportedError("the old model predicts no finite number for random inputs")
    if not np.array_equal(finite, np.isfinite(new)):
        return 1.0
    return float(abs(old[finite] - new[finite]).max() / (abs(old[finite]).max() or 1))
