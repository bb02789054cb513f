"""Write down the names that the running release has: ``python -m tools.names.survey FILE``."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import json
import pkgutil
import re
import sys
import types
from typing import Any, Iterator

#: Tests, generated code, and the copies of the public API.
_UNWANTED = re.compile(r"_test$|\.(tests|benchmarks|api|integration_test|protobuf)\b|\.gen_|_pb2")
_FRAMEWORK = ("tensorflow", "keras", "tf_keras")
#: These have lists of their own, or are no API.
_NOT_WALKED = ("compat.v1", "compat.v2", "contrib", "raw_ops", "experimental.numpy", "keras.api")
_STRAYS = ("python", "core", "compiler", "tools", "tsl", "dtensor", "security", "s", "plugin_dir")


def import_below(name: str) -> None:
    """Import a package with all of its modules that can be imported."""
    with contextlib.suppress(Exception):
        package = importlib.import_module(name)
        for found in pkgutil.iter_modules(getattr(package, "__path__", []), f"{name}."):
            if not _UNWANTED.search(found.name):
                import_below(found.name)


def modules_below(*packages: str) -> Iterator[tuple[str, Any]]:
    """The imported modules of these packages."""
    for name, module in sorted(sys.modules.items()):
        if f"{name}.".startswith(tuple(f"{each}." for each in packages)):
            if module is not None and not _UNWANTED.search(name):
                yield name, module


def described(value: Any) -> dict[str, Any] | None:
    """Tell what a class, a function or a module of the framework is known by."""
    is_module = isinstance(value, types.ModuleType)
    if not (is_module or inspect.isclass(value) or inspect.isfunction(value)):
        return None
    own = vars(value)
    home = str(own.get("__name__") if is_module else value.__module__)
    if not home.startswith(_FRAMEWORK):
        return None
    parts = own if not inspect.isfunction(value) else inspect.unwrap(value).__code__.co_varnames
    return {
        "home": home.replace("tensorflow_core", "tensorflow"),
        "name": "" if is_module else value.__name__,
        "parts": [] if is_module else sorted(map(str, parts)),
        "v2": [*own.get("_keras_api_names", ()), *own.get("_tf_api_names", ())],
        "v1": [*own.get("_keras_api_names_v1", ()), *own.get("_tf_api_names_v1", ())],
    }


def _inner_names() -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for path, module in modules_below("tensorflow.python", "keras"):
        found[path] = {}
        for name, value in list(vars(module).items()):
            with contextlib.suppress(AttributeError):
                about = described(value) if not name.startswith("__") else None
                if about:
                    found[path][name] = about
    return found


def _public_names(module: Any, path: str, above: tuple[str, ...]) -> Iterator[str]:
    for name in sorted(each for each in dir(module) if not each.startswith("_")):
        full = f"{path}.{name}".lstrip(".")
        value = getattr(module, name, None)
        if full in (*_NOT_WALKED, *_STRAYS) or value is None:
            continue
        if not isinstance(value, types.ModuleType):
            yield full
            continue
        with contextlib.suppress(ImportError):
            dir(value)  # A lazy module takes its real name now.
            real = value.__name__
            if real.startswith(_FRAMEWORK) and real not in above:
                yield full
                if "api" in real or "python" not in real:
                    yield from _public_names(value, full, (*above, real))


def main(target: str) -> None:
    tf = importlib.import_module("tensorflow")
    public = list(_public_names(tf, "", ()))
    first = list(_public_names(tf.compat.v1, "", ()))
    for package in ("tensorflow.python.keras", "tensorflow.python.layers", "keras"):
        import_below(package)
    with open(target, "w") as file:
        json.dump({"public": public, "inner": _inner_names(), "v1": first}, file)


if __name__ == "__main__":
    main(sys.argv[1])
