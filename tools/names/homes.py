"""Write the table of moved names from the surveys: ``python -m tools.names.homes FOLDER``.

It runs on the newest release with ``tf_keras``, and looks there for what each old name meant.
"""

from __future__ import annotations

import collections
import difflib
import functools
import importlib
import json
import re
import sys
from pathlib import Path
from typing import Any, Iterator

from tfcompat._behave_as.names import table
from tfcompat._releases import KERAS2_LINES
from tools.names import survey
from tools.names.rows import rows

_INNER = "tf_keras.src"
#: Parts of TensorFlow that scripts and libraries do not reach into.
_PASSED_OVER = re.compile(
    r"tensorflow\.python(\.(autograph|compiler|data\.experimental|debug|estimator|grappler|lib"
    r"|ops\.(numpy_ops|parallel_for|ragged|structured)|profiler|_?pywrap|tpu|types)|$)"
    r"|.*keras.*\.(distribute|dtensor|testing_infra)\b|.*test_|.*testing_utils"
)
#: Modules that hand on what others define, as packages do.
_GATHERING = ("standard_ops", ".nn", "_lib", ".training", ".ops", ".optimizers", ".models")


@functools.lru_cache(maxsize=None)
def _definitions() -> dict[str, list[tuple[str, Any]]]:
    """By name, the modules that define a class or a function of that name, with its description."""
    found = collections.defaultdict(list)
    for path, module in survey.modules_below("tensorflow.python", _INNER):
        for name, value in list(vars(module).items()):
            about = survey.described(value) if callable(value) else None
            if about and about["home"] == path and ".python.keras" not in path:
                found[name].append((path, about))
    return found


@functools.lru_cache(maxsize=None)
def _found(target: str) -> Any:
    try:
        return table.resolve(target, _INNER)
    except Exception:
        return None


def _target(about: dict[str, Any], line: str) -> str | None:
    """Where the newest release has this: under its public name, else in the likest definition."""
    for version in ("v1", "v2") if line.startswith("1.") else ("v2", "v1"):
        for name in about[version]:
            if _found(f"{version}.{name}") is not None:
                return f"{version}.{name}"
    within = table.within_keras(about["home"])
    if not about["name"]:
        return f"~{within}::" if within and _found(f"~{within}::") else None

    def likeness(candidate: tuple[str, Any]) -> float:
        path, other = candidate
        old, new = set(about["parts"]), set(other["parts"])
        near = difflib.SequenceMatcher(None, about["home"], path).ratio()
        return len(old & new) / max(len(old | new), 1) + near / 2

    candidates = [
        each
        for each in _definitions()[about["name"]]
        if each[0].startswith(_INNER) == (within is not None)
        and (not each[1]["parts"] or set(each[1]["parts"]) & set(about["parts"]))
    ]
    if not candidates:
        return None
    home = max(candidates, key=likeness)[0]
    return f"{re.sub(rf'^{_INNER}.?', '~', home)}:{about['name']}"


def _moved(line: str, inner: dict[str, dict[str, Any]]) -> Iterator[tuple[str, str]]:
    """Each module, with each of its names that the module of that path has lost or changed."""
    packages = {module.rpartition(".")[0] for module in inner}
    for module, names in inner.items():
        within = table.within_keras(module)
        gathers = module in packages or module.endswith(_GATHERING)
        for name, about in {} if _PASSED_OVER.match(module) else names.items():
            is_own = about["home"] == module and about["name"]
            is_public = within is not None and (about["v1"] or about["v2"])
            if not (is_own or is_public or gathers) or (within is None and not about["name"]):
                continue
            here = _found(f"{module}:{name}" if within is None else f"~{within}:{name}")
            if here is not None and (within is None or not about["name"]):
                continue
            if here is None and within is not None:
                here = _found(f"v{line[0]}.keras.{within}.{name}".replace("..", "."))
            target = _target(about, line)
            if target and _found(target) is not here:
                short = re.sub(rf"(?<=[.:]){name}$", "", target)
                yield module, f"{short} {name}"


def main(folder: str) -> None:
    importlib.import_module("tensorflow")
    for package in (_INNER, "tensorflow.python.checkpoint", "tensorflow.python.trackable"):
        survey.import_below(package)
    _definitions()  # Before the search imports more.
    surveys = {line: json.loads(Path(folder, f"{line}.json").read_text()) for line in KERAS2_LINES}
    moved = rows({line: _moved(line, each["inner"]) for line, each in surveys.items()})
    table.FILE.write_text("".join(moved))


if __name__ == "__main__":
    main(sys.argv[1])
