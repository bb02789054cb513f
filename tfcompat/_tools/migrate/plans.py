"""Decide for each project whether it moves or stays, and work out what becomes of its files."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from tfcompat._errors import InputError
from tfcompat._releases import RELEASES, Release
from tfcompat._tools.migrate import diffs, engine, groups, origins, rules
from tfcompat._tools.migrate.documents import Document
from tfcompat._tools.migrate.engine import Outcome
from tfcompat._tools.migrate.groups import File
from tfcompat._tools.migrate.known_names import KERAS3, between
from tfcompat._tools.migrate.notices import CAVEAT, NOT_NAMED, STAYS, UNREADABLE, Notice, in_order
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import EVERYTHING, Script
from tfcompat._tools.migrate.writing import Change, is_writable


class Releases(NamedTuple):
    """What the user has said of them."""

    own: Release | None = None
    oldest: Release | None = None


class Result(NamedTuple):
    """What becomes of a file."""

    path: Path
    #: ``None`` if it could not be read.
    document: Document | None
    outcome: Outcome

    @property
    def is_changed(self) -> bool:
        """Whether there is something to write."""
        return bool(self.outcome.passes)

    def diff(self) -> str:
        """The change, for people."""
        if not (self.document and self.is_changed):
            return ""
        return diffs.as_text(self.path, self.document, self.outcome.cells)

    def patch(self) -> bytes:
        """The change, for ``git apply``."""
        if not (self.document and self.is_changed):
            return b""
        return diffs.as_patch(self.path, self.document, self.outcome.cells)

    def change(self) -> Change:
        """What there is to write."""
        assert self.document
        return Change(
            self.path, *map(self.document.encoded, (self.document.cells, self.outcome.cells))
        )


class Plan:
    """The results for all files below some paths."""

    def __init__(self, paths: Sequence[Path], releases: Releases, will_write: bool = False) -> None:
        self._releases, self._will_write = releases, will_write
        self._files = groups.read(paths)
        self._code = [file.code for file in self._files]
        self._results: dict[File, Result] = {}
        self._declared: dict[Path, frozenset[str]] = {}
        #: The releases that have been advised for ``behave_as``.
        self._advised: set[str] = set()
        #: Why files were passed over.
        self.refused: list[str] = []
        for files in groups.projects(self._files):
            self._settle(files)
        named = [file for file in self._files if file.is_named]
        self.count = len(named)
        for file in named:
            self._note_error(file)
        self.results = [self._results[file] for file in self._files if file in self._results]

    def _note_error(self, file: File) -> None:
        if isinstance(file.error, (InputError, OSError)):
            self.refused.append(str(file.error))
        elif file.error:
            line, reason = getattr(file.error, "lineno", 1), getattr(file.error, "msg", file.error)
            message = f"It does not parse, and is left as it is: {str(reason)[:100]}"
            notices = [Notice(None, line or 1, 1, UNREADABLE, message)]
            self._results[file] = Result(file.path, None, Outcome([], notices, notices))

    def _settle(self, files: Sequence[File]) -> None:
        scripts = _parsed(files)
        project = self._project(scripts)
        if any(script.calls(r"tfcompat\.behave_as") for script in scripts.values()):
            outcomes = self._rewritten(scripts, project, rules.HAZARDS)  # It has chosen to stay.
        elif project.lines == {KERAS3}:
            outcomes = self._rewritten(scripts, project, rules.FOR_KERAS3)
        else:
            outcomes = self._obstacles(scripts, project)
            outcomes = outcomes or self._rewritten(scripts, project, rules.FOR_KERAS2)
        for file, outcome in outcomes.items():
            if file not in self._results or not self._results[file].is_changed:  # A shared helper.
                self._results[file] = Result(file.path, file.document, outcome)

    def _project(self, scripts: dict[File, Script]) -> Project:
        own, oldest = self._releases
        if own:
            lines = frozenset([origins.line_of(own)])
        else:
            allowed = (
                self._allowed(groups.entry_point(list(scripts)).path) if scripts else origins.ANY
            )
            lines = origins.own_lines(list(scripts.values()), allowed)
            lines = lines & between(origins.line_of(oldest or RELEASES[0]), KERAS3) or lines
        return Project(
            list(scripts.values()),
            lines,
            oldest=origins.line_of(oldest) if oldest else None,
            is_whole=all(file.is_named for file in scripts),
            nearby=self._code,
        )

    def _allowed(self, script: Path) -> frozenset[str]:
        if script.parent not in self._declared:
            self._declared[script.parent] = origins.declared(script)
        return self._declared[script.parent]

    def _obstacles(self, scripts: dict[File, Script], project: Project) -> dict[File, Outcome]:
        """The outcomes if the project must stay, with each obstacle once. Else there are none."""
        found = dict(_outcomes(scripts, project, rules.OBSTACLES))
        first = next((file for file in found if _obstacles_in(found[file])), None)
        if first is None:
            return {}
        said, advice = set(), self._advice(scripts, project, _obstacles_in(found[first])[0])
        outcomes = dict(_outcomes(scripts, project, rules.HAZARDS))
        for file, outcome in outcomes.items():
            notices = [
                *(outcome.before if file.is_named else ()),
                *(advice if file is first else ()),
            ]
            for notice in _obstacles_in(found[file]):
                notices += [] if notice.message in said else [notice]
                said.add(notice.message)
            outcomes[file] = Outcome(outcome.cells, in_order(notices), in_order(notices))
        return outcomes

    def _advice(self, scripts: dict[File, Script], project: Project, at: Notice) -> list[Notice]:
        line = origins.likeliest(list(scripts.values()), project.lines)
        if line in self._advised:
            return []
        self._advised.add(line)
        script = groups.entry_point(list(scripts)).path
        command = f"`tfcompat run {shlex.quote(str(script))} --as {line}`, or " * (
            script.suffix == ".py"
        )
        message = (
            "A project that needs such a part cannot move to Keras 3 whole, so its files are left "
            f'as they are. Run it unchanged with {command}tfcompat.behave_as("{line}") in its '
            "first lines."
        )
        doubt = f" Name another release if it was not written for {line}." * (
            len(project.lines) > 1
        )
        return [at._replace(code=STAYS, message=message + doubt)]

    def _rewritten(
        self, scripts: dict[File, Script], project: Project, chosen: rules.Rules
    ) -> dict[File, Outcome]:
        try:
            outcomes = dict(_outcomes(scripts, project, chosen))
            for file, outcome in outcomes.items():
                if self._will_write and file.is_named and outcome.passes:
                    _require_writable(file.path)
        except InputError as error:
            others = " So are the files that it imports or is imported by." * (len(scripts) > 1)
            self.refused.append(f"{error} It is left as it is.{others}")
            return {}
        return {
            file: outcome if file.is_named else _left_out(outcome)
            for file, outcome in outcomes.items()
            if file.is_named or outcome.passes
        }


def _parsed(files: Sequence[File]) -> dict[File, Script]:
    """The scripts of the files that parse. The others get their errors."""
    scripts: dict[File, Script] = {}
    modules: dict[File, dict[str, Script]] = {file: {} for file in files}
    for file in files:
        try:
            if file.document:
                scripts[file] = engine.parse(file.document, modules[file])
        except (SyntaxError, ValueError, RecursionError) as error:
            file.error = error
    for file, script in scripts.items():
        script.lent.update([EVERYTHING] if file.path.name == "__init__.py" else [])
        modules[file].update({n: scripts[m] for n, m in file.modules.items() if m in scripts})
    return scripts


def _outcomes(
    scripts: dict[File, Script], project: Project, chosen: rules.Rules
) -> Iterator[tuple[File, Outcome]]:
    for file, script in scripts.items():
        assert file.document
        try:
            yield file, engine.migrate(file.document, script, project, chosen)
        except (SyntaxError, UnicodeError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise InputError(f"{file.path} cannot be rewritten to valid code: {reason}.") from error


def _obstacles_in(outcome: Outcome) -> list[Notice]:
    return [notice for notice in outcome.before if notice.code != UNREADABLE]


def _require_writable(path: Path) -> None:
    if not is_writable(path):
        raise InputError(f"{path} is read-only.")


def _left_out(outcome: Outcome) -> Outcome:
    first = next(each for each in outcome.before if each.rewritten and each.code != CAVEAT)
    message = "This file belongs to the project and needs rewrites too. Name it, or its folder."
    notices = [first._replace(code=NOT_NAMED, message=message, rewritten=False)]
    return Outcome(outcome.passes[0].cells, notices, notices)
