"""The rules of the package's shape that import-linter and mypy do not hold."""

import ast
import re

import pytest

from tests.support.isolation import ROOT
from tfcompat._common.state import Part, ProcessState

PACKAGE = ROOT / "tfcompat"
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}


def files_with(pattern):
    return sorted(name for name, text in SOURCES.items() if re.search(pattern, text, re.M))


def test_the_root_stays_small():
    assert len([path for path in PACKAGE.iterdir() if path.name != "__pycache__"]) <= 12


def test_only_the_backend_knows_private_names():
    by_name = r"(?:get|set|has)attr\([\w.]+, \"_(?!_|fields\")"
    knowing = files_with(rf"\bprivate\(|tensorflow\.python|keras\.src|{by_name}")
    assert knowing and [name for name in knowing if not name.startswith("_platform/")] == []


def test_tensorflow_1_is_its_package_and_its_rows():
    only_for_it = "sessions|keras_knows_strategies|variables_enter_scope|config_api"
    knowing = files_with(
        rf"has\.({only_for_it})\b|\btf1[. ]|tf\.contrib|when=.*\b({only_for_it})\b"
    )
    outside = [
        name for name in knowing if not name.startswith(("_platform/tf1/", "_tools/migrate/"))
    ]
    rows = [f"_platform/patching/{name}.py" for name in ("for_rows", "registry")]
    assert outside == ["_platform/generations.py", *rows]


def test_nothing_inspects_its_callers_frame():
    """``sys.monitoring`` does not pass the frame that it reports on."""
    inspecting = files_with(r"_getframe|currentframe|inspect\.stack|f_back")
    assert inspecting == ["_steps/guards/hooks.py"]


def test_no_module_keeps_state_of_its_own():
    assert files_with(r"^\s*global ") == []
    containers = (
        r"\[\]|\{\}|(\w+\.)?(set|dict|list|Counter|count|local|R?Lock|ExitStack|Weak\w+)\(\)"
    )
    kept = [
        f"{name}:{node.lineno}"
        for name, text in SOURCES.items()
        for node in ast.parse(text).body
        if isinstance(node, (ast.Assign, ast.AnnAssign))
        and re.search(rf"= ({containers})$", text.splitlines()[node.lineno - 1])
    ]
    assert kept == []


@pytest.mark.parametrize("named", [False, True])
def test_reset_closes_and_forgets_all_but_what_outlives_it(named):
    closed = []

    class Forgotten(Part):
        def close(self):
            closed.append(self)

    class Other(Part):
        pass

    class Connection(Part):
        outlives_reset = True

    state = ProcessState()
    before = {kind: state.of(kind) for kind in (Forgotten, Other, Connection)}
    state.reset(*[Forgotten] * named)
    assert closed == [before[Forgotten]]
    assert [state.of(kind) is part for kind, part in before.items()] == [False, named, True]
