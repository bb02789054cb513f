"""The user's code is told from the libraries that it calls."""

import cProfile
import sys

import pytest

import tfcompat
from tfcompat._platform.libraries import Origin, is_library, origin_of, origin_of_file


@pytest.mark.parametrize("name", ["keras.src.layers", "tfcompat", "builtins", "collections.abc"])
def test_libraries(name):
    assert is_library(name)


@pytest.mark.parametrize("name", [__name__, "pytest", "keras_of_my_own", None])
def test_the_users_code(name):
    assert not is_library(name)


def test_a_proxy_class_whose_module_is_a_property():
    class Proxy:
        __module__ = property(lambda self: "keras")

    assert not is_library(Proxy.__module__)


def test_a_script_under_a_profiler(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", cProfile)
    assert origin_of.__wrapped__("__main__") is Origin.OWN


def test_modules_and_their_files_agree():
    expected = [Origin.OWN, Origin.INSTALLED, Origin.PYTHON, Origin.FRAMEWORK]
    modules = [sys.modules[__name__], pytest, cProfile, tfcompat]
    assert [origin_of(each.__name__) for each in modules] == expected
    assert [origin_of_file(each.__file__) for each in modules] == expected


@pytest.mark.parametrize(
    ("path", "origin"),
    [
        ("<ipython-input-3-ab12>", Origin.OWN),
        ("/tmp/ipykernel_12/345.py", Origin.OWN),
        ("<frozen runpy>", Origin.PYTHON),
        ("/opt/other/lib/python3.7/runpy.py", Origin.PYTHON),
        ("/usr/lib/python3/dist-packages/yaml/loader.py", Origin.INSTALLED),
    ],
)
def test_files_of_notebooks_and_of_other_pythons(path, origin):
    assert origin_of_file(path) is origin
