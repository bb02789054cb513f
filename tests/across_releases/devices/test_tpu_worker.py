"""``connect_tpu`` against a real worker that runs another release."""

import os
import subprocess

import pytest

from tests.one_release.devices.test_tpu_connection import refusal_of
from tests.support.isolation import ROOT
from tests.support.marks import main_lines
from tests.support.tpu import host
from tfcompat._platform.tf import has
from tfcompat._releases import NEWEST


@main_lines
def test_a_worker_on_another_release(fresh):
    """``make test`` starts with the oldest and the newest line, so each finds the other."""
    line = NEWEST.name if has.sessions else "1.13"
    python = os.environ.get("TFCOMPAT_TEST_PYTHONS", str(ROOT / ".tox/tf{}/bin/python"))
    if not os.path.exists(python.format(line)):
        pytest.skip(f"TensorFlow {line} is not installed beside this one")
    address = f"127.0.0.1:{host.free_ports(1)[0]}"
    serve = f"import tensorflow as tf; tf.compat.v1.train.Server({{'w': ['{address}']}}).join()"
    with subprocess.Popen([python.format(line), "-c", serve]) as worker:
        try:
            host.wait_for(address)
            message = fresh(refusal_of, address)
        finally:
            worker.kill()
    assert f"runs TensorFlow {line}." in message and f"process runs {has.tensorflow}" in message
