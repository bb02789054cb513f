"""The user's code is told from the libraries that it calls."""

import pytest

from tfcompat._backend.libraries import is_library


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
