"""The rules of the package's shape that import-linter and mypy do not hold."""

import ast
import re

import pytest

from tests.support.isolation import ROOT
from tfcompat._common.state import Part, ProcessState

PACKAGE = ROOT / "tfcompat"
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}
#: These deal with programs that were written for 1.x, whatever is installed.
_OF_OLD_CODE = ("_tools/", "_behave_as/", "_releases/")


def files_with(pattern):
    return sorted(name for name, text in SOURCES.items() if re.search(pattern, text, re.M))


def test_the_root_holds_only_the_entry_points_and_the_errors():
    assert {path.name for path in PACKAGE.glob("*.py")} == {
        "__init__.py",
        "__main__.py",
        "_errors.py",
    }


def test_a_feature_knows_private_names_only_in_patches_or_in_its_private_module():
    by_name = r"(?:get|set|has)attr\([\w.]+, \"_(?!_|fields\"|inline_cache_entries)"
    knowing = set(files_with(rf"\bprivate\(|tensorflow\.python|keras\.src|{by_name}"))
    others = knowing - set(files_with(r"= Patches\("))
    homes = r"_platform/|_model_state/|_keras2/|_behave_as/|_releases/|[\w/]+/private\.py"
    assert others and [name for name in others if not re.match(homes, name)] == []


def test_tensorflow_1_is_its_package_its_patches_and_one_feeder():
    only_for_it = "sessions|keras_knows_strategies|variables_enter_scope|config_api"
    knowing = files_with(
        rf"has\.({only_for_it})\b|\btf1[. ]|tf\.contrib|Converted[A-Z]|Conversion[A-Z]"
    )
    outside = [name for name in knowing if not name.startswith(("_platform/tf1/", *_OF_OLD_CODE))]
    feeder = [f"_training/feeders/{name}.py" for name in ("__init__", "converted")]
    assert outside == ["_platform/generations.py", *feeder]


def test_nothing_inspects_its_callers_frame():
    """``sys.monitoring`` does not pass the frame that it reports on, a finder is not told whether
    it serves an import, and NumPy's old leniency is for old code alone."""
    inspecting = files_with(r"_getframe|currentframe|inspect\.stack|f_back")
    assert inspecting == [
        "_behave_as/ground/numpy.py",
        "_behave_as/importing.py",
        "_steps/guards/hooks.py",
    ]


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
