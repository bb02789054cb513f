"""The package's surface and its inner order."""

import re
from pathlib import Path

import numpy as np
import pytest

import tfcompat
from tests.support.isolation import ROOT, python
from tests.support.offline import sitecustomize

SOURCES = sorted((ROOT / "tfcompat").rglob("*.py"))


def test_exports():
    functions = {name for name in tfcompat.__all__ if name.islower()}
    assert functions == {
        *("connect_tpu", "strategy_scope", "set_deterministic", "run_replica", "fit_dataset"),
        *("behave_as", "get_strategy", "evaluate_dataset", "predict_dataset"),
        *("batches", "average_loss", "read_metric", "set_precision", "check_tpu"),
        *("save_checkpoint", "load_checkpoint", "load_model", "enable_keras2_behavior"),
    }
    for name in set(tfcompat.__all__) - functions:
        assert issubclass(getattr(tfcompat, name), tfcompat.TfCompatError)
    assert {name for name in vars(tfcompat) if name[0].isalpha()} == set(tfcompat.__all__)
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in tfcompat.__all__ if f":: tfcompat.{name}\n" not in reference] == []


def test_importing_loads_nothing_heavy_and_changes_nothing():
    printed = python(
        "import os, sys\n"
        "before = dict(os.environ)\n"
        "import tfcompat, tfcompat._releases\n"
        "print({'tensorflow', 'keras', 'numpy'} & set(sys.modules), before == os.environ)"
    )
    assert printed.split() == ["set()", "True"]


def test_without_tensorflow(tmp_path):
    """``-S`` leaves out site-packages, and only our own two dependencies are put back."""
    site = Path(np.__file__).parents[1]
    for package in [*site.glob("numpy*"), site / "packaging"]:
        (tmp_path / package.name).symlink_to(package)
    calls = ["set_deterministic(1)", "get_strategy()", "run_replica(print)", "batches([1])"]
    calls += ["fit_dataset(0, 0)", "predict_dataset(0, 0)", "average_loss(0)", "read_metric(0)"]
    attempt = "try: tfcompat.{}\nexcept tfcompat.TensorFlowNotFoundError as error: print(error)\n"
    code = f"import sys, tfcompat\nsys.path.append({str(tmp_path)!r})\n"
    printed = python(code + "".join(map(attempt.format, calls)), "-S")
    assert printed.count("not installed. Install it: pip install tensorflow") == len(calls)


def test_versions_are_read_in_one_place():
    readers = [p.name for p in SOURCES if re.search(r"\.__version__|packaging", p.read_text())]
    assert sorted(readers) == ["capabilities.py", "version.py", "versions.py"]  # One sets them.


def test_the_docs_list_every_private_module():
    listed = (ROOT / "docs" / "internals.md").read_text()
    used = {name for p in SOURCES for name in re.findall(r'private\("(.+?)"\)', p.read_text())}
    assert len(used) > 5 and sorted(name for name in used if f"`{name}`" not in listed) == []


def test_the_suite_is_kept_to_loopback():
    sitecustomize.require_loopback("127.0.0.1")
    with pytest.raises(sitecustomize.NetworkRefused):
        sitecustomize.require_loopback("example.invalid")
    in_a_child = python("import socket; print(socket.getaddrinfo.__module__)")
    assert in_a_child.strip() == "sitecustomize"
