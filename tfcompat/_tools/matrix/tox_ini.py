"""Our block in the user's ``tox.ini``. Nothing outside it is touched."""

from __future__ import annotations

import configparser
import json
import re
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from tfcompat._behave_as.plan import Plan
from tfcompat._behave_as.switch import RELEASE_VARIABLE, STARTUP, WITHOUT_VARIABLE
from tfcompat._errors import InputError
from tfcompat._platform import packages
from tfcompat._platform.versions import own_version
from tfcompat._releases import Release
from tfcompat._tools import text_files

LABEL = "tensorflow"
_BEGIN = "# begin: tfcompat matrix (v1). The next run replaces all up to its end."
_END = "# end: tfcompat matrix"
_BLOCK = re.compile(rf"^# begin: tfcompat matrix.*?^{_END}[^\n]*\n?", re.DOTALL | re.MULTILINE)
#: Where else tox finds its settings, and how. A new tox.ini would hide them.
_ELSEWHERE = {"setup.cfg": r"^\[tox:tox\]", "pyproject.toml": r"^\[tool\.tox\b", "tox.toml": ""}


def constraints_of(release: Release) -> str:
    """The path of its constraints, within the project."""
    return f"constraints/{release.environment}.txt"


def _own_requirement() -> str:
    """This tfcompat, from where it was installed."""
    root, found = STARTUP.parents[2], packages.distributions().get("tfcompat")
    origin = json.loads((found and found.text("direct_url.json")) or "{}")
    if "vcs_info" in origin:
        return "tfcompat @ {vcs}+{url}@{commit_id}".format(**origin, **origin["vcs_info"])
    if "url" in origin or (root / "setup.cfg").exists():
        return f"tfcompat @ {origin.get('url', root.as_uri())}"
    return f"tfcompat>={own_version()}"


class ToxIni:
    """The project's file as it is now."""

    def __init__(self, project: Path) -> None:
        self.path, self._project = project / "tox.ini", project
        self._text = text_files.read_text(self.path) if self.path.exists() else ""
        if not self.path.exists():
            self._refuse_to_hide()
        theirs = _BLOCK.sub("", self._text, count=1)
        if re.search(r"^# (begin|end): tfcompat matrix", theirs, re.MULTILINE):
            raise InputError(
                f"{self.path} has a line '# begin: tfcompat matrix' or '{_END}' without its "
                "partner. Put that back, or delete the block."
            )
        self._theirs = configparser.ConfigParser(interpolation=None)
        try:
            self._theirs.read_file(theirs.splitlines(), str(self.path))
        except configparser.Error as error:
            raise InputError(f"tox could not read {self.path}. Mend it first: {error}") from error

    def _refuse_to_hide(self) -> None:
        for name, pattern in _ELSEWHERE.items():
            path = self._project / name
            if path.exists() and re.search(pattern, text_files.read_text(path), re.MULTILINE):
                raise InputError(
                    f"tox is configured in {path}, which a tox.ini would hide. Move those settings "
                    "to tox.ini, or add the environments by hand with `tfcompat pin`."
                )

    def inherited(self) -> list[str]:
        """The dependencies of the user's own ``[testenv]``."""
        return self._theirs.get("testenv", "deps", fallback="").strip().splitlines()

    def with_matrix(
        self,
        releases: Sequence[Release],
        files: Sequence[str],
        plans: Mapping[Release, Plan],
        required: Sequence[str],
    ) -> str:
        """Make the new text.

        Args:
            files: More requirements, as paths within the project.
            plans: How each release is to behave, if not as itself.
            required: The lines of those files.
        """
        self._plans = {release: each for release, each in plans.items() if not each.is_native}
        self._has_tfcompat = any("tfcompat" in line for line in [*required, *self.inherited()])
        newline = "\r\n" if "\r\n" in self._text else "\n"
        block = newline.join([_BEGIN, *self._sections(releases, files), _END, ""])
        if _BLOCK.search(self._text):
            return _BLOCK.sub(lambda _: block, self._text, count=1)
        gap = newline * (2 - self._text.endswith("\n")) if self._text else ""
        return self._text + gap + block

    def _sections(self, releases: Sequence[Release], files: Sequence[str]) -> Iterator[str]:
        if not self._theirs.has_section("tox"):
            names = ", ".join(release.environment for release in releases)
            yield from ("[tox]", "requires = tox-uv", f"env_list = {names}", "")
        for release in releases:
            section = f"testenv:{release.environment}"
            if self._theirs.has_section(section):
                raise InputError(f"{self.path} has a [{section}] of your own. Rename or delete it.")
            yield f"[{section}]"
            yield from self._settings(release, files)
            yield ""

    def _settings(self, release: Release, files: Sequence[str]) -> Iterator[str]:
        has_commands = self._own("commands")
        deps = [f"-c {constraints_of(release)}", "tensorflow"]
        deps += ["tensorboard"] * bool(release.for_tensorboard())
        deps += ["tf-keras"] * release.legacy_keras + ["pytest"] * (not has_commands)
        deps += [f'-r "{name}"' if " " in name else f"-r {name}" for name in files]
        deps += ["{[testenv]deps}"] * bool(self._own("deps"))
        variables = ["TF_USE_LEGACY_KERAS = 1"] * release.legacy_keras
        plan, behaving = self._plans.get(release), ""
        if plan:
            behaving = f", behaving as {plan.named.line}"
            deps += [_own_requirement()] * (not self._has_tfcompat)
            variables += self._variables_of(plan)
        yield f"description = the tests on TensorFlow {release.name}{behaving}"
        yield f"labels = {LABEL}"
        yield f"base_python = python{release.python}"
        yield "deps ="
        yield from (f"    {each}" for each in deps)
        yield "constrain_package_deps = true"
        if variables:
            yield "set_env ="
            yield from (f"    {{[testenv]{name}}}" for name in self._own("set_env", "setenv"))
            yield from (f"    {each}" for each in variables)
        if plan:
            yield "commands_pre ="
            yield f"    python -m tfcompat prepare {plan.named.line}"
            yield from (f"    {{[testenv]{name}}}" for name in self._own("commands_pre"))
        if not self._is_package():
            yield "skip_install = true"
        if not has_commands:
            yield "commands = python -m pytest {posargs}"

    def _variables_of(self, plan: Plan) -> list[str]:
        """With these, every Python that the user's commands start behaves as that release."""
        theirs = "\n".join(self._theirs["testenv"][n] for n in self._own("set_env", "setenv"))
        own_path = re.findall(r"^PYTHONPATH\s*=\s*(.+)", theirs, re.MULTILINE)[-1:]
        startup = "/".join(["{env_site_packages_dir}", *STARTUP.parts[-3:]])
        return [
            f"PYTHONPATH = {'{:}'.join([startup, *own_path])}",
            f"{RELEASE_VARIABLE} = {plan.named.version}",
            *[f"{WITHOUT_VARIABLE} = {' '.join(sorted(plan.without))}"] * bool(plan.without),
        ]

    def _own(self, *names: str) -> list[str]:
        return [name for name in names if self._theirs.has_option("testenv", name)]

    def _is_package(self) -> bool:
        path = self._project / "pyproject.toml"
        text = text_files.read_text(path) if path.exists() else ""
        declared = re.search(r"^\[(project|build-system)\]", text, re.MULTILINE)
        return bool(declared) or (self._project / "setup.py").exists()
