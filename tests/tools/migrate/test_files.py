"""``tfcompat migrate``, as a command on files: nothing else in them changes."""

import json
import re
import shutil
import time
from pathlib import Path

import pytest

from tests.support.commands import BIN, ONLINE, call, refusal, report, tfcompat
from tests.support.eras import era, sides

OLD = "import tensorflow as tf\ntf.random.set_seed(1)\n"
NEW = "import tensorflow as tf\nimport tfcompat\ntfcompat.set_deterministic(1, ops=False)\n"


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


def test_diff_check_and_write():
    path = put("src/my träin.py", OLD + "print(tf.contrib.x)")
    path.chmod(0o751)
    checked = tfcompat("migrate", "--check", "src", status=1).stdout.splitlines()
    assert [line.split(" ")[1:3] for line in checked] == [
        ["träin.py:2:1:", "TFC103"],
        ["träin.py:3:7:", "TFC208"],
    ]
    put("changes.diff", tfcompat("migrate", ".", status=1).stdout)
    assert path.read_text().startswith(OLD)

    written = tfcompat("migrate", "--write", path, status=1).stdout
    assert "träin.py:4:7: TFC208" in written and path.stat().st_mode & 0o777 == 0o751
    assert path.read_text() == NEW + "print(tf.contrib.x)"
    call("git", "apply", "--reverse", "changes.diff")
    assert path.read_text().startswith(OLD)


def test_every_way_of_saving_a_script_survives():
    files = {}
    for encoding in ("utf-8", "utf-8-sig", "latin-1"):
        for newline in ("\n", "\r\n", "\r"):
            for name in ("1.13", "kaggle"):
                head = f"# coding: {encoding.replace('-sig', '')}\n# é\n\x0c\n"
                old, new = (
                    (head + text.replace("    ", "\t") + "x = 'é'  ")
                    .replace("\n", newline)
                    .encode(encoding)
                    for text in era(name)
                )
                files[put(f"{len(files)}.py", old)] = new
    tfcompat("migrate", "--write", ".")
    assert {path: path.read_bytes() for path in files} == files
    assert report("migrate", ".")["files"] == []


CELLS = [
    " !pip install 'é\n %load_ext x\n import tensorflow as tf, numpy as np\n+import tfcompat",
    " %%time\n-np.random.seed(1)\n-tf.random.set_seed(1)\n"
    "+tfcompat.set_deterministic(1, ops=False)",
    " %%bash\n tf.random.set_seed(2)",
    "-tpu = tf.distribute.cluster_resolver.TPUClusterResolver()  # é\n"
    "+tpu = tfcompat.connect_tpu().resolver  # é\n",
    "-tf.tpu.experimental.initialize_tpu_system(tpu)",
    " if tpu:\n     files = !ls \\\n         -l\n     n = (5\n % 2)\n"
    '-    s = tf.distribute.TPUStrategy(tpu)\n+    s = tfcompat.get_strategy("tpu")\n s?',
]


def notebook(side, as_lines, **layout):
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["tf.random.set_seed(1)"]}]
    for diff in CELLS:
        code = sides(f"{diff}\n")[side][:-1]
        outputs = [{"output_type": "stream", "text": ["tf.random.set_seed(1) ✓"], "source": 1e-07}]
        source = code.splitlines(True) if as_lines else code
        cells.append({"source": source, "outputs": outputs, "cell_type": "code"})
    return json.dumps({"metadata": {"cells": []}, "cells": cells, "nbformat": 4}, **layout)


@pytest.mark.parametrize(
    "layout, as_lines, newline, start",
    [
        ({"indent": 1, "ensure_ascii": False}, True, "\n", ""),
        ({"indent": 2}, True, "\r\n", "\ufeff"),
        ({"separators": (",", ":")}, False, "\n", ""),
    ],
    ids=["jupyter", "windows", "kaggle"],
)
def test_a_notebook(layout, as_lines, newline, start):
    old, new = (start + notebook(n, as_lines, **layout).replace("\n", newline) for n in (0, 1))
    path = put("a.ipynb", old)
    checked = tfcompat("migrate", "--check", path, status=1).stdout
    assert re.findall(r"ipynb:(\d+:\d+): (\w+).*\(cell (\d)\)", checked) == [
        ("3:1", "TFC103", "3"),
        ("1:7", "TFC101", "5"),
    ]
    for _ in range(2):
        tfcompat("migrate", "--write", path)
        assert path.read_bytes().decode() == new


def test_magics_count_as_uses_and_a_broken_cell_hides_no_other():
    cells = [era("1.13")[0], "%memit tpu_model.fit(X, Y)", "x = # To do"]
    cells = [{"cell_type": "code", "source": code} for code in cells]
    put("a.ipynb", json.dumps({"cells": cells}))
    (file,) = report("migrate", "a.ipynb", status=1)["files"]
    found = {each["code"]: each for each in file["findings"]}
    assert found["TFC103"]["rewritten"] and "may need the TPU" in found["TFC102"]["message"]
    assert found["TFC001"]["cell"] == 3


def test_bad_files_are_reported_and_the_others_go_on():
    bad = {
        put("a.py", OLD + "print 'two'\n"): "a.py:3:1: TFC001",
        put("b.py", OLD.encode() + b"\n# \xe9"): "b.py:1:1: TFC001",
        put("c.ipynb", '{"cells": ["tensorflow"'): "c.ipynb:1:1: TFC001",
        put("d.ipynb", '{"worksheets": ["tensorflow"]}'): "no notebook of format 4",
        put("e.py", OLD + "#" * 1_000_000): "the limit is 1,000,000",
    }
    before, good = [path.read_bytes() for path in bad], put("z.py", OLD)
    done = tfcompat("migrate", "--write", ".", status=2)
    assert [words for words in bad.values() if words not in done.stdout + done.stderr] == []
    assert good.read_text() == NEW and [path.read_bytes() for path in bad] == before
    assert "no file or folder none" in refusal("migrate", "none")


def test_environments_and_ignored_files_are_skipped_among_a_thousand():
    Path(".git").mkdir()
    put(".gitignore", "\ufeffbuild/\r\n/src/made_*.py\r\n")
    put("src/lib/.gitignore", "*.py\n!kept.py\n")
    put("src/my env/pyvenv.cfg", "")
    skipped = ["build/a", "made_1", "lib/a", "my env/lib/a", ".ipynb_checkpoints/a"]
    for name in [*skipped, "lib/kept", "train"]:
        put(f"src/{name}.py", OLD)
    for index in range(1000):
        put(f"src/other/{index}.py", "def f(x):\n    return x\n" * 200)
    started = time.monotonic()
    found = report("migrate", "src", status=1)["files"]
    assert time.monotonic() - started < 20
    assert [each["path"] for each in found] == ["src/lib/kept.py", "src/train.py"]
    assert len(report("migrate", "src/made_1.py", "src/build", status=1)["files"]) == 2


def test_as_a_pre_commit_hook(tmp_path):
    root, hook = Path(__file__).parents[3], tmp_path / "hook"
    shutil.copytree(root / "tfcompat", hook / "tfcompat")
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "setup.cfg", "README.md", "LICENSE"):
        shutil.copy(root / name, hook)
    put("train.py", OLD)
    for folder in (hook, "."):
        git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost")
        for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
            call(*git, *command)
    variables = {**ONLINE, "PRE_COMMIT_HOME": str(tmp_path / "cache")}
    done = call(BIN / "pre-commit", "try-repo", hook, "--all-files", status=1, **variables)
    assert "train.py:2:1: TFC103" in done.stdout
