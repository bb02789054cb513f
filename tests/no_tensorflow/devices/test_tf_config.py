"""Faulty ``TF_CONFIG``s."""

import json

import pytest

import tfcompat
from tests.support.cluster import TWO, config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'cluster': {}}", "not a cluster's JSON"),
        ("[]", "must map jobs to lists"),
        (config({"worker": "a:1,b:1"}), "must map jobs to lists"),
        (json.dumps({"cluster": {"worker": TWO}}), 'which "task"'),
        (config({"worker": TWO}, index=2), "task worker 2"),
        (config({"worker": TWO}, job="chief"), "task chief 0"),
        (config({"workers": TWO}, job="workers"), "the job 'workers'"),
        (config({"chief": TWO}, job="chief"), "more than one chief"),
        (config({"worker": ["127.0.0.1", TWO[1]]}), "not host:port"),
        (config({"worker": TWO[:1] * 2}), "twice"),
        (config({"worker": TWO, "ps": ["127.0.0.1:3"]}), "parameter servers"),
        (config({"worker": TWO[:1], "ps": TWO[1:]}, job="ps"), "parameter servers"),
    ],
)
def test_a_faulty_tf_config(monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(tfcompat.TfCompatError, match=message):
        tfcompat.get_strategy()
