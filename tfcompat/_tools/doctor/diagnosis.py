"""From what the probe saw to the causes, and to one command that mends them all.

A version alone is no fault: a package is blamed only if a check that it can break did not pass.
"""

from __future__ import annotations

import re
import shlex
from typing import Any, Iterator, NamedTuple

from tfcompat._errors import InputError
from tfcompat._platform.packages import Distribution
from tfcompat._platform.versions import line_of, requirement, same_line, satisfies
from tfcompat._releases import RELEASES, Release
from tfcompat._tools import children
from tfcompat._tools.doctor import evidence
from tfcompat._tools.doctor.reporting import facts_of

CHECKS = {
    "import": "import tensorflow",
    "keras": "loading tf.keras",
    "tfcompat": "setting tfcompat up",
    "devices": "listing the devices",
    "training": "a training step",
    "lstm": "training an LSTM",
    "h5": "loading an .h5 file",
    "autograph": "AutoGraph",
    "exit": "leaving Python",
}
#: A package, its versions, the releases that they break without saying so, and the check.
_CLASHES = (
    ("protobuf", ">=3.21", "<2.12", "import"),
    ("numpy", ">=2", "<2.18", "import"),
    ("numpy", ">=1.24", "<2.8", "import"),
    ("numpy", ">=1.20", "<2.5", "lstm"),
    ("h5py", ">=3", "<2.5", "h5"),
    ("gast", ">=0.3", "<2.2", "autograph"),
)
#: Whose declared bounds are looked at when a check fails. All are for the other checks.
_SUSPECTS = {"lstm": ("numpy", "keras"), "h5": ("h5py", "keras"), "autograph": ("gast",)}
_WINDOWS_SIGILL = 0xC000001D


class Diagnosis(NamedTuple):
    """What was found."""

    facts: dict[str, Any]
    #: For each check that was reached, its error or ``None``.
    checks: dict[str, str | None]
    causes: list[str]
    remedy: str | None
    #: The packages that differ from the tested pins, the likeliest cause of a failure first.
    drift: list[evidence.Drift]

    @property
    def healthy(self) -> bool:
        """Whether there is nothing to mend."""
        return not (self.causes or any(self.checks.values()))


def examine(python: str, timeout: float) -> Diagnosis:
    """Try the environment of this interpreter."""
    quiet = {"TF_CPP_MIN_LOG_LEVEL": "2"}
    outcome = children.run(python, "tfcompat._tools.doctor.probe", timeout=timeout, variables=quiet)
    facts = facts_of(outcome)
    if "python" not in facts:
        raise InputError(f"{python} did not run: {outcome.failure and outcome.failure.message}")
    checks = {n: facts[f"check:{n}"] for n in CHECKS if f"check:{n}" in facts}
    case = _Case(facts, checks)
    errors = {name: seen and seen[0] for name, seen in checks.items()}
    return Diagnosis(facts, errors, *case.solved(), case.drift)


class _Case:
    def __init__(self, facts: dict[str, Any], checks: dict[str, Any]) -> None:
        self.facts, self.checks, self.packages = facts, checks, facts["packages"]
        self.failed = [name for name in checks if checks[name] and name != "devices"]
        self.providers = facts["providers"]
        self.version = self.packages[self.providers[0]] if self.providers else ""
        self.python = line_of(facts["python"])
        # A nightly or a release newer than ours has no pins, only what it declares.
        self.release: Release | None = next(
            (r for r in reversed(RELEASES) if self.version and same_line(r.version, self.version)),
            None,
        )
        self.pins = self.release.pinned() if self.release else {}
        traceback = checks[self.failed[0]][1] if self.failed else ""
        self.drift = evidence.drift(self.packages, self.pins, traceback)

    def solved(self) -> tuple[list[str], str | None]:
        if not self.providers:
            if self.facts["importable"] and self.failed:
                return ["This TensorFlow was not installed by pip."], self._install(["tensorflow"])
            return (
                (["TensorFlow is not installed."], self._first_install())
                if self.failed
                else ([], None)
            )
        if not satisfies(line_of(self.version), ">=1.13"):
            return [f"TensorFlow {self.version} is older than 1.13."], self._first_install()
        blamed = {name: (cause, wanted) for name, cause, wanted in self._blamed()}
        causes = [cause for cause, _ in blamed.values()]
        wanted = [each for _, each in blamed.values()]
        tensorflow = f"{self.providers[0]}=={self.version}"
        if self.providers[1:]:
            listed = " and ".join(f"{name} {self.packages[name]}" for name in self.providers)
            causes.insert(0, f"{listed} are installed at once, and overwrite each other's files.")
            return causes, self._reinstall(self.providers, [tensorflow, *wanted])
        if self.failed and not blamed:
            return self._by_evidence()
        return causes, self._install(wanted) if wanted else None

    def _by_evidence(self) -> tuple[list[str], str | None]:
        """For a failure that no known clash explains."""
        error = self.checks[self.failed[0]][0]
        if "SIGILL" in error or f"exit status {_WINDOWS_SIGILL}" in error:
            return [
                "This build needs instructions, probably AVX, that the CPU or emulator lacks."
            ], None
        damaged = self._damaged()
        causes = [
            f"{name} is damaged: {files[0]} is missing or changed"
            + (f", and so are {len(files) - 1} more files." if files[1:] else ".")
            for name, files in damaged.items()
        ]
        wanted = {name: f"{name}=={self.packages[name]}" for name in damaged}
        if error.startswith("no end after") and not damaged:
            causes.append("It hangs. On a slow disk or driver, try a longer --timeout first.")
        suspects = [each for each in self.drift if each.suspected]
        causes += [
            f"The failure points to {each.name} {each.installed}; TensorFlow {self.version} was "
            f"tested with {each.tested}."
            for each in suspects[:1]
        ]
        if self.drift and not (suspects or damaged):
            causes.append("The failure points to no package, but some are not the tested ones.")
        declared = self._declared()
        for each in suspects if suspects or damaged else self.drift:
            wanted[each.name] = self._pin(each.name, declared.get(each.name, ""))
        if damaged:
            return causes, self._reinstall(list(damaged), list(wanted.values()))
        versions = "its packages are the tested ones" if self.pins else "it has no tested pins"
        unknown = (
            f"TensorFlow's installation shows no cause: {versions}, and no damaged file was found. "
            "Look for it in the error above, in other packages and in your environment variables."
        )
        return causes or [unknown], self._install(list(wanted.values())) if wanted else None

    def _damaged(self) -> dict[str, list[str]]:
        folders = self.facts.get("folders", {})
        names = dict.fromkeys([*self.providers, *self._declared(), *self.pins])
        found = {
            name: list(evidence.damaged_files(Distribution(self.packages[name], folders[name])))
            for name in names
            if name in folders
        }
        return {name: files for name, files in found.items() if files}

    def _blamed(self) -> Iterator[tuple[str, str, str]]:
        """Each package that must move: its name, why, and the requirement for pip."""
        declared = self._declared()
        for name, specifiers in declared.items():
            suspected = any(name in _SUSPECTS.get(check, [name]) for check in self.failed)
            if suspected and not satisfies(self.packages.get(name, ""), specifiers or ">=0"):
                found = f"{name} {self.packages[name]}" if name in self.packages else "none"
                cause = f"TensorFlow {self.version} needs {name}{specifiers}, and has {found}."
                yield name, cause, self._pin(name, specifiers)
        for name, versions, releases, check in _CLASHES:
            unproven = self.failed and self.checks.get(check, True) is not None
            if unproven and satisfies(line_of(self.version), releases):
                if satisfies(self.packages.get(name, ""), versions):
                    cause = f"{name} {self.packages[name]} is too new for TensorFlow {self.version}"
                    bound = declared.get(name) or versions.replace(">=", "<")
                    yield name, f"{cause}, and breaks {CHECKS[check]}.", self._pin(name, bound)
        yield from self._mismatched_keras(declared)

    def _mismatched_keras(self, declared: dict[str, str]) -> Iterator[tuple[str, str, str]]:
        # Keras 2 belongs to one line of TensorFlow, and beside another fails in odd places.
        line, keras = line_of(self.version), self.packages.get("keras")
        legacy = self.packages.get("tf-keras")
        if self.facts["legacy_keras"] and satisfies(line, ">=2.16"):
            if "tf-keras-nightly" not in self.packages and not (legacy and same_line(legacy, line)):
                found = f"is {legacy}" if legacy else "is not installed"
                cause = f"TF_USE_LEGACY_KERAS asks for tf_keras {line}, but tf_keras {found}."
                # tf_keras asks for the distribution "tensorflow", which must not come as a second.
                alone = "--no-deps " * (self.providers != ["tensorflow"])
                yield "tf-keras", cause, f"{alone}tf-keras=={line}.*"
        elif keras and "keras" in declared:
            specifiers = f"=={line}.*" if satisfies(line, "<2.16") else declared["keras"]
            if not satisfies(keras, specifiers):
                cause = f"Keras {keras} does not belong to TensorFlow {self.version}."
                yield "keras", cause, self._pin("keras", specifiers)

    def _declared(self) -> dict[str, str]:
        python = {"python_version": self.python, "python_full_version": self.facts["python"]}
        return dict(filter(None, (requirement(line, python) for line in self.facts["requires"])))

    def _pin(self, name: str, specifiers: str) -> str:
        """The tested version. Under another Python it may have no wheel, so a bound must do."""
        tested = self.pins.get(name)
        if self.release is None or tested is None or not satisfies(tested, specifiers):
            return name + specifiers
        if self.release.python == self.python:
            return f"{name}=={tested}"
        has_ceiling = any(sign in specifiers for sign in ("<", "==", "~="))
        return name + (specifiers if has_ceiling else f"{specifiers},<={tested}".lstrip(","))

    def _first_install(self) -> str:
        # An old Python gets an old TensorFlow, which pip would pair with too new a protobuf.
        fitting = [r for r in RELEASES if r.python == self.python and not r.legacy_keras]
        if not fitting or fitting[-1].line == RELEASES[-1].line:
            return self._install(["--upgrade", "tensorflow"])
        pins = fitting[-1].pinned()
        fragile = dict.fromkeys([*(name for name, *_ in _CLASHES), "keras"])
        wanted = [f"{name}=={pins[name]}" for name in fragile if name in pins]
        return self._install([f"tensorflow=={fitting[-1].version}", *wanted])

    def _reinstall(self, removed: list[str], wanted: list[str]) -> str:
        removal = self._pip("uninstall", *["-y"] * ("pip" in self.packages), *removed)
        return f"{removal} && {self._install(wanted)}"

    def _install(self, wanted: list[str]) -> str:
        return self._pip("install", *" ".join(wanted).split())

    def _pip(self, action: str, *arguments: str) -> str:
        python = self.facts["executable"]
        if "pip" in self.packages:
            words = [python, "-m", "pip", action, *arguments]
        else:
            words = ["uv", "pip", action, "--python", python, *arguments]
        return " ".join(map(_for_cmd if on_windows(self.facts) else shlex.quote, words))


def on_windows(facts: dict[str, Any]) -> bool:
    """Whether the remedy is for the Command Prompt, and not for a Unix shell."""
    return facts["platform"].startswith("Windows")


def _for_cmd(word: str) -> str:
    # ``subprocess.list2cmdline`` would leave ``numpy<2`` bare, which redirects the input.
    return word if re.fullmatch(r"[\w.:\\-]+", word) else f'"{word}"'
