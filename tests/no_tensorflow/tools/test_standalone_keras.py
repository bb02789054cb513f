"""Which ``keras`` package ``tfcompat run`` adds to an environment."""

import pytest

from tfcompat._releases import names
from tfcompat._tools.environments import standalone_keras
from tfcompat._tools.environments.requirements import Line


def needed(folder, files, line="1.15", given=()):
    for name, code in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(code if isinstance(code, bytes) else code.encode())
    lines = standalone_keras.needed_by(folder / "a.py", names.one(line), list(map(Line, given)))
    return [each.text for each in lines]


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": "\ufeffimport os, keras as k\r\n"},
        {"a.py": b"# \xe9\rdef f():\r\tfrom keras.layers import *\rprint 'Python 2'"},
        {"a.py": "from b import (x,\n c)", "b/c.py": "from . import d", "b/d.py": "import keras"},
        {"a.py": "import b", "b/__init__.py": "import a; import keras.backend"},
    ],
)
def test_an_import_is_found_in_the_script_or_its_modules(tmp_path, files):
    assert needed(tmp_path, files) == ["keras==2.3.1"]


def test_tf_keras_and_modules_that_are_not_imported_do_not_count(tmp_path):
    code = "from tensorflow import keras\n# import keras\nimport tensorflow.keras as keras"
    assert needed(tmp_path, {"a.py": code, "b.py": "import keras"}) == []


def test_the_release_and_the_user_choose_the_version(tmp_path):
    files = {"a.py": "import keras"}
    assert needed(tmp_path, files, "2.3", ["Keras"]) == ["keras==2.4.3"]
    assert needed(tmp_path, files, "1.15", ["Keras==2.2.4"]) == ["keras"]
    assert needed(tmp_path, files, "2.8") == []
