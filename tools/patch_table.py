"""Make the tables of ``docs/patches.md`` from the source of the patches, without TensorFlow."""

from __future__ import annotations

import ast
import itertools
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from tfcompat._platform.capabilities import capabilities_of
from tfcompat._platform.patching import Classes, Span
from tfcompat._platform.patching.declaring import Patch
from tfcompat._releases import RELEASES, Release
from tfcompat._releases.changes import CHANGES

#: The arguments that are code, and that the table does without.
_CODE = ("on", "only", "descriptor")
PACKAGE = Path(__file__).resolve().parent.parent / "tfcompat"


class Declared(NamedTuple):
    """A patch, and where it stands."""

    file: str
    function: str
    span: Span
    patch: Patch


def declared() -> list[Declared]:
    """Read all patches of the package."""
    return [each for path in sorted(PACKAGE.rglob("*.py")) for each in _declared_in(path)]


def _declared_in(path: Path) -> Iterator[Declared]:
    tree = ast.parse(path.read_text("utf-8"))
    groups = _groups_in(tree)
    for node in tree.body:  # Several files may add to the groups of one beside them.
        if isinstance(node, ast.ImportFrom) and "patches" in (each.name for each in node.names):
            home = PACKAGE.parent.joinpath(*str(node.module).split(".")).with_suffix(".py")
            groups.update(_groups_in(ast.parse(home.read_text("utf-8"))) if home.exists() else {})
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    for function in sorted(functions, key=lambda node: node.lineno):
        for decorator in function.decorator_list:
            group, _, verb = ast.unparse(decorator).partition("(")[0].partition(".")
            if group in groups:
                ((span,), defaults), (targets, options) = groups[group], _arguments(decorator)
                patch = Patch(verb, *targets, **{**defaults, **options})
                yield Declared(path.relative_to(PACKAGE).as_posix(), function.name, span, patch)


def _groups_in(tree: ast.Module) -> dict[str, tuple[list[Any], dict[str, Any]]]:
    return {
        ast.unparse(node.targets[0]): _arguments(node.value)
        for node in tree.body
        if isinstance(node, ast.Assign) and ast.unparse(node.value).startswith("Patches(")
    }


def _arguments(call: ast.expr) -> tuple[list[Any], dict[str, Any]]:
    assert isinstance(call, ast.Call)
    named = {str(each.arg): each.value for each in call.keywords if each.arg not in _CODE}
    return list(map(_value, call.args)), {name: _value(node) for name, node in named.items()}


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Attribute):
        return getattr({"Span": Span, "Classes": Classes}[ast.unparse(node.value)], node.attr)
    return ast.literal_eval(node)


def applies_on(patch: Patch, release: Release) -> bool:
    """Tell whether the patch is for this release, with the Keras of its pins."""
    if patch.undoes and not CHANGES[patch.undoes].is_in(release.line):
        return False
    keras = release.version if release.legacy_keras else release.pinned().get("keras")
    return patch.is_for(capabilities_of(release.version, keras or release.version))


def _lines(patch: Patch) -> str:
    if all(applies_on(patch, release) for release in RELEASES):
        return "all"
    plain = [release for release in RELEASES if not release.legacy_keras]
    runs = itertools.groupby(plain, lambda release: applies_on(patch, release))
    names = [[release.name for release in run] for applies, run in runs if applies]
    ranges = [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in names]
    legacy = any(release.legacy_keras and applies_on(patch, release) for release in RELEASES)
    return ", ".join(ranges + ["`tf_keras`"] * legacy)


def _row(each: Declared) -> str:
    patch = each.patch
    targets = ", ".join(f"`{target.replace(':', '.')}`" for target in patch.targets)
    note = "added" if patch.verb == "add" else patch.classes.value
    cells = (
        f"`{each.function.strip('_')}` in `{each.file}`",
        targets + f" ({note})" * bool(note),
        _lines(patch),
        patch.reason + f" See [upstream]({patch.link})." * bool(patch.link),
    )
    return f"| {' | '.join(cells)} |"


def tables() -> list[str]:
    """Make one table for each span of time."""
    lines, patches = [], declared()
    for span in Span:
        lines += ["", f"## {span.value}", "", "| Patch | Targets | Lines | Reason |"]
        lines += ["| --- | --- | --- | --- |"]
        lines += [_row(each) for each in patches if each.span is span]
    return [*lines, ""]
