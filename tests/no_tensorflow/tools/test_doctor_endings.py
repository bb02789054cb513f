"""``doctor`` does not call an environment healthy whose Python ended badly."""

import json

import pytest

from tfcompat._tools import children
from tfcompat._tools.doctor import diagnosis

FACTS = {
    "python": "3.9.1",
    "executable": "python",
    "platform": "Linux x86_64",
    "packages": {},
    "providers": [],
}


@pytest.mark.parametrize(
    "checking, failure, failed",
    [
        (None, None, []),
        ("lstm", None, ["lstm"]),
        (None, children.Failure("killed by SIGSEGV", []), ["exit"]),
    ],
)
def test_each_way_of_ending(checking, failure, failed, monkeypatch):
    said = json.dumps({**FACTS, "importable": True, "check:import": None, "checking": checking})
    monkeypatch.setattr(children, "run", lambda *_, **__: children.Outcome(said, failure, 1))
    found = diagnosis.examine("python", 1)
    assert [name for name, error in found.checks.items() if error] == failed
    assert found.healthy == (not failed)
