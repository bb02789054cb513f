"""Read the table of names that have moved, which ``make names`` writes from the real releases.

A row holds a module, the first and the last line that it holds for, a target, and names. A target
that ends in a dot or a colon is completed by each name. ``resolve`` explains the targets.
"""

from __future__ import annotations

import functools
import importlib
import re
from pathlib import Path
from typing import Any

from tfcompat._releases import KERAS2_LINES

FILE = Path(__file__).with_name("moved.txt")
_KERAS = re.compile(r"(?:tensorflow\.python\.keras|keras\.src|keras)(?:\.(.*))?")
_LAYERS = re.compile(r"tensorflow\.python\.layers\.(base|core|convolutional|normalization|pooling)")


def moved_in(line: str) -> dict[str, dict[str, str]]:
    """For each module of that line, the target of each name that has left it since."""
    found: dict[str, dict[str, str]] = {}
    position = {each: index for index, each in enumerate(KERAS2_LINES)}
    for row in FILE.read_text("ascii").splitlines():
        module, first, last, target, *names = row.split()
        if position[first] <= position[line] <= position[last]:
            is_open = target.endswith((".", ":")) and not target.endswith("::")
            found.setdefault(module, {}).update({name: target + name * is_open for name in names})
    return found


def members(source: str, names: str) -> dict[str, str]:
    """The targets of names that are all in one place."""
    return {name: source + name for name in names.split()}


def within_keras(module: str) -> str | None:
    """The path of a module within Keras, whichever package Keras was in; else ``None``."""
    match, of_layers = _KERAS.fullmatch(module), _LAYERS.fullmatch(module)
    if of_layers:
        return f"legacy_tf_layers.{of_layers[1]}"
    return (match[1] or "") if match else None


def resolve(target: str, inner_keras: str) -> Any:
    """Look up a target.

    ``v1.nn.relu`` and ``v2.nn.relu`` are public names, ``some.module:name`` is a member of a
    module, and ``some.module::`` is the module itself. A leading ``~`` stands for ``inner_keras``,
    the package with Keras's code.
    """
    if ":" not in target:
        version, _, path = target.partition(".")
        module = f"tensorflow.compat.{version}"
    else:
        module, _, path = target.partition(":")
        module = module.replace("~", f"{inner_keras}.").rstrip(".")
    names = filter(None, path.strip(":").split("."))
    return functools.reduce(getattr, names, importlib.import_module(module))
