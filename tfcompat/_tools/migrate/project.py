"""What the rules know of all the files that import one another."""

from __future__ import annotations

import re
from typing import Callable, Iterator, NamedTuple, Sequence

from tfcompat._tools.migrate import keras_names, known_names, old_arguments, private, removed
from tfcompat._tools.migrate.known_names import KERAS3, between
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node, root_of

#: On these lines, ``keras`` and ``tf.keras`` are one library.
_ONE_KERAS = between("2.6", KERAS3)


class _Use(NamedTuple):
    """A part of Keras that a script names."""

    written: str
    #: The import that it comes from. Empty if it comes by an alias or from another file.
    way: str
    is_silenced: bool = False

    def goes_through(self, module: str) -> bool:
        return self.written.startswith(f"{module}.") and len(self.way) <= len(module)


class Project:
    """Its scripts as they were before any rewrite."""

    def __init__(
        self,
        scripts: Sequence[Script],
        lines: frozenset[str],
        oldest: str | None = None,
        is_whole: bool = True,
        nearby: Sequence[str] = (),
    ) -> None:
        """``is_whole`` tells that each file may be changed. ``nearby`` is the code around them."""
        self._scripts, self._nearby = scripts, nearby
        #: The lines that it may have been written for.
        self.lines = lines
        self._supported = between(oldest or min(lines, key=known_names.LINES.index), KERAS3)
        self._moves = is_whole and lines <= _ONE_KERAS
        self._uses = {use for script in scripts for use in _uses_in(script)}
        self._answers: dict[object, bool] = {}
        self._paths: dict[str, str | None] = {}

    def may_use(self, line: str) -> bool:
        """Whether every release that the project must run on has what came with this line."""
        return self._supported <= between(line, KERAS3)

    def lines_of(self, script: Script, call: Node) -> frozenset[str]:
        """The lines that a call may have been written for, which its arguments may narrow."""
        return self.lines & old_arguments.lines_taking(script, call) or self.lines

    def anywhere(self, test: Callable[[Script, Project], object]) -> bool:
        """Whether the test holds for one of the scripts."""
        if test not in self._answers:
            self._answers[test] = any(test(script, self) for script in self._scripts)
        return self._answers[test]

    def is_nearby(self, pattern: str) -> bool:
        """Whether the project's code or that of a neighbouring script matches."""
        if pattern not in self._answers:
            self._answers[pattern] = any(re.search(pattern, code) for code in self._nearby)
        return self._answers[pattern]

    def uses(self, package: str) -> bool:
        """Whether it takes anything from this Keras."""
        return any(keras_names.is_within(use.written, package) for use in self._uses)

    def uses_keras(self) -> bool:
        """Whether it takes anything from any Keras."""
        return bool(self._uses)

    def has_other_keras(self) -> bool:
        """Whether on its own release it may use a Keras that is not ``tf.keras``."""
        is_apart = self.uses("keras") and not self.lines <= _ONE_KERAS
        return is_apart or self.uses(private.IN_TENSORFLOW)

    def path_for(self, written: str) -> str | None:
        """A path that Keras 3 has, and that on every release means what this part of Keras does.

        For a module, that covers all that the project takes from it. ``None`` if there is none.
        """
        if written not in self._paths:
            inner = [use for use in self._uses if use.goes_through(written)]
            fitting = (
                path
                for path in self._candidates(written)
                if self.is_alias(written, path)
                and all(self._holds(n, written, path) for n in inner)
            )
            self._paths[written] = next(fitting, None)
        return self._paths[written]

    def _holds(self, use: _Use, module: str, path: str) -> bool:
        """Whether a use goes on working once its module is imported by the path."""
        old, rest = use.written, use.written[len(module) :]
        if removed.is_gone(old):
            is_rewritten = removed.OF_THE_BACKEND.fullmatch(keras_names.public(old))
            had_it = keras_names.lines_with(old) & self.lines
            return bool(is_rewritten) or had_it <= keras_names.lines_with(path + rest)
        if keras_names.home(old) == keras_names.home(module) + rest:
            return self.is_alias(old, path + rest)
        return path == module or bool(self.path_for(old) and not use.is_silenced)

    def _candidates(self, written: str) -> list[str]:
        public = keras_names.in_same_package(written)
        if public is None:
            return []
        moves = self._moves and keras_names.is_within(written, "keras")
        return [keras_names.home(written)] * moves + [written, public]

    def is_alias(self, old: str, new: str) -> bool:
        """Whether ``new`` can stand for ``old``, on Keras 3 and wherever ``old`` worked."""
        if old == new or not removed.works(new):
            return removed.works(new)
        has_namesake = keras_names.lines_with_namesake(old) & self.lines
        had_it = keras_names.lines_with(old) & self._supported
        return not has_namesake and had_it <= keras_names.lines_with(new)


def _uses_in(script: Script) -> Iterator[_Use]:
    """Looking them up also tells the other scripts which of their names this one takes."""
    paths = dict(script.imports())
    variables = filter(None, map(script.variable, paths))
    found = [_Use(path, path) for path in [*paths.values(), *map(script.meaning, variables)]]
    for node in script.references():
        path = paths.get(next(iter(script.targets(root_of(node))), None), "")
        way = script.written(root_of(node)) if keras_names.is_of_keras(path) else ""
        found.append(_Use(script.written(node), way, script.is_ignored(node)))
    return (use for use in found if keras_names.is_of_keras(use.written))
