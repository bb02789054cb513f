"""``tfcompat migrate`` finds the code behind IPython's magics."""

import json

import pytest

from tests.no_tensorflow.tools.test_migrate_rules import without_the_call
from tests.support import migrating

SET_UP = "import tensorflow as tf, tfcompat\nmodel = tf.keras.Sequential()"
OLD, NEW = "model.fit_generator(g, 5)", "model.fit(g, steps_per_epoch=5)"


@pytest.fixture(autouse=True)
def other_rules_only():
    with without_the_call():
        yield


def migrate(*cells):
    cells = [{"cell_type": "code", "source": code} for code in cells]
    return migrating.migrate(json.dumps({"cells": cells}), "a.ipynb", own="2.8")


def place_of_the_call(cell):
    before = cell[: cell.index(OLD)].split("\n")
    return len(before), len(before[-1]) + 1


@pytest.mark.parametrize(
    "form",
    [
        "%time {}",
        "%time\thistory = {}  # é",
        "history = %time {}",
        "runs['a'], b = %time {}",
        "history: object = %time {}",
        "%timeit {}",
        "%timeit -r 1 -- {}",
        "%timeit -n 1 -r1 -qo {}",
        "timing = %timeit -o -n1 {}",
        "%prun -s cumulative -l 10 -T out.txt {}",
        "%time %prun {}",
        "for _ in range(2):\n    %time {}\n    !echo it's done",
        "%time for _ in range(2): {}",
        "%time a = 1; {}",
        "%time \\\n    {}",
        "%time print(1, \\\n    {})\r\n%time 2",
        "%%time\n{}",
        "\n%%capture output\n%%timeit -n 1\n%time {}",
    ],
)
def test_code_that_is_measured_is_rewritten(form):
    cell = form.format(OLD)
    outcome = migrate(SET_UP, cell)
    assert outcome.cells == [SET_UP, form.format(NEW)] and not outcome.after
    assert [notice[:4] for notice in outcome.before] == [(2, *place_of_the_call(cell), "TFC105")]


@pytest.mark.parametrize(
    "form, runner",
    [
        ("%memit {}", "%memit"),
        ("if x:\n    r = %lprun -r -f model.call {}", "%lprun"),
        ("%timeit -n $times \\\n  {}", "%timeit"),
        ("%%timeit -n1 {}\npass", "%%timeit"),
        ("%%memit\nx = 1\n%time {}", "%%memit"),
        ("%%writefile -a train.py\n{}", "%%writefile"),
        ("%%time\n%%script python3\n{}", "%%script"),
    ],
)
def test_code_behind_other_magics_is_reported(form, runner):
    cell = form.format(OLD)
    outcome = migrate(SET_UP, cell)
    (notice,) = outcome.after
    assert outcome.cells == [SET_UP, cell] and f"runs through {runner}." in notice.message
    assert notice[:4] == (2, *place_of_the_call(cell), "TFC105")
    assert not migrate(SET_UP, form.format(f"{OLD}  # tfcompat: ignore")).after


@pytest.mark.parametrize(
    "form",
    ["%%bash\n{}", "%%writefile notes.txt\n{}", "!echo {}", "%time !echo {}", "'''\n%time {}\n'''"],
)
def test_what_is_no_python_is_left_in_peace(form):
    assert migrate(SET_UP, form.format(OLD))[:3] == ([SET_UP, form.format(OLD)], [], [])


@pytest.mark.parametrize("form", ["%time {} 1", "%%time\nprint {}", "%%writefile a.py\nprint {}"])
def test_code_that_does_not_parse_is_not_clean(form):
    assert [notice.code for notice in migrate(SET_UP, form.format(OLD)).after] == ["TFC001"]


def test_a_magic_is_never_removed_or_cut():
    cell = "%time from tensorflow.keras.utils import HDF5Matrix\n%time from keras import backend"
    expected = "%time pass\n%time from tensorflow.keras import backend"
    assert migrate(SET_UP, cell).cells[1] == expected


def test_another_notebook_may_have_imported_tensorflow():
    outcome = migrate("%run set_up.ipynb", "tf.contrib.layers.flatten(x)")
    assert [notice.code for notice in outcome.after] == ["TFC208", "TFC214"]


@pytest.mark.parametrize(
    "call",
    ["run_line_magic('time', '{}')", "run_cell_magic('time', '', 'a\\n{}')", "magic(u'memit {}')"],
)
def test_a_magic_in_an_exported_script_is_reported(call):
    code = f"{SET_UP}\nget_ipython().{call.format(OLD)}\n"
    outcome = migrating.migrate(code)
    assert outcome.cells == [code]
    assert [notice[:4] for notice in outcome.after] == [(None, 3, 1, "TFC105")]
