"""NumPy's aliases, such as ``np.float``. New releases of TensorFlow bring a NumPy without them."""

from __future__ import annotations

import functools
from typing import Callable, Iterator

import libcst as cst

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node, literal, value_of

_BUILT_IN = ("float", "int", "complex", "object", "str")
_RENAMED = {
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), "inf"),
    **dict.fromkeys(("NaN", "NAN"), "nan"),
    "float_": "float64",
    "product": "prod",
    "cumproduct": "cumprod",
    "round_": "round",
    "alltrue": "all",
    "sometrue": "any",
    "string_": "bytes_",
    "unicode_": "str_",
    "mat": "asmatrix",
}


def find(script: Script, project: Project) -> Iterator[Finding]:
    for node in _aliases(script):
        name = node.attr.value
        message = f"NumPy 2 has no {name}."
        if project.anywhere(_assigns(name)):
            continue  # The project gives NumPy that name itself.
        if name in _RENAMED:
            yield Finding(node, message, [edits.replace(script, node.attr, _RENAMED[name])])
        elif script.visible(node, name).targets:
            yield Finding(node, f"{message} Use Python's own.")
        else:
            yield Finding(node, message, [edits.replace(script, node, name)])


def _aliases(script: Script) -> list[Node]:
    return [n for n in script.attributes(*_BUILT_IN, *_RENAMED) if script.name(n.value) == "numpy"]


@functools.lru_cache(maxsize=None)
def _assigns(name: str) -> Callable[[Script, Project], bool]:
    def test(script: Script, project: Project) -> bool:
        named = [
            literal(value_of(call, "", 1))
            for call in script.all(cst.Call)
            if _is_setattr(script, call)
        ]
        return name in named or any(
            n.attr.value == name and script.is_target(n) for n in _aliases(script)
        )

    return test


def _is_setattr(script: Script, call: Node) -> bool:
    return script.text(call.func) == "setattr" and script.name(value_of(call, "", 0)) == "numpy"
