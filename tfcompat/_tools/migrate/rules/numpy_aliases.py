"""NumPy's aliases, such as ``np.float``. New releases of TensorFlow bring a NumPy without them."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script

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


def find(script: Script) -> Iterator[Finding]:
    for node in script.all(cst.Attribute):
        name = node.attr.value
        if (name in _BUILT_IN or name in _RENAMED) and script.name(node.value) == "numpy":
            message = f"NumPy 2 has no {name}."
            if name in _RENAMED:
                yield Finding(node, message, [edits.replace(script, node.attr, _RENAMED[name])])
            elif script.meanings_at(node, name):
                yield Finding(node, f"{message} Use Python's own.")
            else:
                yield Finding(node, message, [edits.replace(script, node, name)])
