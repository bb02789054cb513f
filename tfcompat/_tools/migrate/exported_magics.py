"""Magics in a script that was exported from a notebook, where their code is a string."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate.script import Script, method_of
from tfcompat._tools.migrate.tree import Node

#: For each method of IPython's shell, the cell that its arguments stand for.
_CELLS = {"magic": "%{}", "run_line_magic": "%{} {}", "run_cell_magic": "%%{} {}\n{}"}


def find(script: Script) -> Iterator[tuple[Node, str]]:
    """Each such call, and its magic as a notebook spells it."""
    for call in script.method_calls(*_CELLS):
        form, values = _CELLS[method_of(call)], [argument.value for argument in call.args]
        strings = [v for v in values if isinstance(v, (cst.SimpleString, cst.ConcatenatedString))]
        if len(strings) == len(values) == form.count("{}"):
            yield call, form.format(*(string.evaluated_value for string in strings))
