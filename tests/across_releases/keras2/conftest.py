"""Each test here runs after ``enable_keras2_behavior``, in a folder of its own."""

import pytest
import tensorflow as tf

import tfcompat
from tfcompat._common.state import state
from tfcompat._keras2 import switch
from tfcompat._platform.patching import sites
from tfcompat._platform.tf import has


@pytest.fixture(autouse=True)
def enabled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = sites.patched_names()
    tfcompat.enable_keras2_behavior()
    tfcompat.enable_keras2_behavior()
    yield
    state.reset(switch.Behavior)
    assert sites.patched_names() == before
    assert hasattr(tf.keras.Model, "reset_states") != has.keras3
