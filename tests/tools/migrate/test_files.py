"""``tfcompat migrate``, as a command on files: nothing else in them changes."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from tests.support.commands import BIN, ONLINE, call, refusal, report, tfcompat
from tests.support.eras import era, sides

OLD = "import tensorflow as tf\ntf.log(1)\n"
NEW = "import tensorflow as tf\ntf.math.log(1)\n"


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


def test_diff_check_and_write():
    path = put("src/my träin.py", OLD + "import imp")
    path.chmod(0o751)
    checked = tfcompat("migrate", "--check", "src", status=1).stdout.splitlines()
    assert [line.split(" ")[1:3] for line in checked] == [
        ["träin.py:2:1:", "TFC118"],
        ["träin.py:3:8:", "TFC215"],
    ]
    put("changes.diff", tfcompat("migrate", ".", status=1).stdout)
    assert path.read_text().startswith(OLD)

    written = tfcompat("migrate", "--write", path, status=1).stdout
    assert "träin.py:3:8: TFC215" in written and path.stat().st_mode & 0o777 == 0o751
    assert path.read_text() == NEW + "import imp"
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
    tfcompat("migrate", "--write", ".", status=1)  # The seed of 1.13's is reported.
    assert {path: path.read_bytes() for path in files} == files
    assert not any(each["diff"] for each in report("migrate", ".", status=1)["files"])


CELLS = [
    " !pip install 'é\n %load_ext x\n import tensorflow as tf, numpy as np\n+import tfcompat",
    " %%time\n x = 1\n-np.float(x)\n+float(x)",
    " %%bash\n np.float(2)",
    "-tpu = tf.distribute.cluster_resolver.TPUClusterResolver()  # é\n"
    "+tpu = tfcompat.connect_tpu().resolver  # é\n",
    "-tf.tpu.experimental.initialize_tpu_system(tpu)",
    " if tpu:\n     files = !ls \\\n         -l\n     n = (5\n % 2)\n"
    '-    s = tf.distribute.TPUStrategy(tpu)\n+    s = tfcompat.get_strategy("tpu")\n s?',
]


def notebook(side, as_lines, **layout):
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["np.float(1)"]}]
    for diff in CELLS:
        code = sides(f"{diff}\n")[side][:-1]
        outputs = [{"output_type": "stream", "text": ["np.float(1) ✓"], "source": 1e-07}]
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
        ("3:1", "TFC119", "3"),
        ("1:7", "TFC100", "5"),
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
    assert found["TFC118"]["rewritten"] and "may need the TPU" in found["TFC102"]["message"]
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


def test_a_file_keeps_its_links_and_its_owner():
    path = put("src/train.py", OLD)
    os.link(path, "twin")
    if os.getuid() == 0:
        os.chown(path, 1234, 1234)
    before = path.stat()
    tfcompat("migrate", "--write", "src")
    assert Path("twin").read_text() == NEW and path.stat()[:6] == before[:6]
    assert os.listdir("src") == ["train.py"]


def test_a_read_only_file_keeps_its_whole_project_as_it_is():
    locked, user, other = put("a.py", OLD), put("b.py", f"import a\n{OLD}"), put("c.py", OLD)
    locked.chmod(0o444)
    assert "a.py is read-only" in tfcompat("migrate", "--write", ".", status=2).stderr
    assert [each.read_text() for each in (locked, user, other)] == [OLD, f"import a\n{OLD}", NEW]


def test_a_full_disk_leaves_all_files_as_they_were():
    large = OLD + "#" * (1023 - len(OLD))  # Its rewrite takes it past the limit.
    paths = put("a.py", OLD), put("b.py", large)
    done = call(
        "bash", "-c", 'ulimit -f 1; exec "$0" migrate --write .', BIN / "tfcompat", status=2
    )
    assert "No file has changed" in done.stderr and sorted(os.listdir()) == ["a.py", "b.py"]
    assert [path.read_text() for path in paths] == [OLD, large]


def test_the_same_advice_is_printed_once():
    for name in "abc":
        put(f"{name}.py", "import tensorflow as tf\ntf.Session()\ntf.placeholder()\n")
    printed = tfcompat("migrate", "--write", ".", status=1).stdout
    assert [printed.count(words) for words in ("behave_as", "compat.v1", "As above")] == [1, 1, 2]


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
    assert "train.py:2:1: TFC118" in done.stdout
