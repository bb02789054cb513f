"""The declared patches, against the installed release."""

import logging

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import fit, layers, softmax_regression
from tfcompat._common.state import state
from tfcompat._platform import seeds
from tfcompat._platform.patching import Patch, applying, sites
from tfcompat._platform.patching.catalogue import PATCHES
from tfcompat._platform.tf import has

X, Y = reference.data(8)


def test_every_named_target_exists():
    named = [p for p in PATCHES if applying.applies(p) and not p.value.targets[0].startswith("<")]
    assert len(named) > 25
    for patch in named:
        assert len(applying.targets_of(patch)) >= 1, patch.name


def test_a_missing_target_is_named_with_its_patch_and_the_release(monkeypatch):
    model, before = softmax_regression(), sites.patched_names()
    renamed = Patch.SEED_PER_REPLICA.value._replace(targets=("tf.keras.metrics.Mean.renamed",))
    with monkeypatch.context() as changed:
        changed.setattr(Patch.SEED_PER_REPLICA, "_value_", renamed)
        with pytest.raises(tfcompat.UnsupportedError) as error:
            fit(model, X, Y)
    for words in (
        "SEED_PER_REPLICA",
        "Mean.renamed",
        f"TensorFlow {has.tensorflow}",
        "tfcompat pin",
    ):
        assert words in str(error.value)
    assert sites.patched_names() == before and not hasattr(tf.keras.metrics.Mean, "renamed")
    assert np.array_equal(model.get_weights()[0], np.float32(reference.initial_weights()[0]))


@pytest.mark.parametrize("owners", [[], [None], [object]], ids=["none", "not_found", "lacks_it"])
def test_a_target_that_the_caller_finds_can_be_missing_too(owners):
    with pytest.raises(tfcompat.UnsupportedError, match="SKIP_REPEATED_SUM needs"):
        applying.targets_of(Patch.SKIP_REPEATED_SUM, on=owners)


def after_reset():
    dropout = layers.Dropout.call
    tfcompat.set_deterministic(1, ops=False, portable=True)
    tfcompat.get_strategy("cpu", replicas=2), tfcompat.get_strategy("cpu", replicas=1)
    assert layers.Dropout.call is not dropout
    state.reset()
    assert layers.Dropout.call is dropout and sites.patched_names() == []
    assert (seeds.current(), seeds.is_portable()) == (None, False)
    return len(tfcompat.run_replica(lambda: tf.constant(1)))  # Two strategies would be refused.


def test_reset_ends_portable_mode_and_forgets_seed_and_strategies(fresh):
    assert fresh(after_reset) == 1


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_step_written_for_one_device_sees_one_replica(replicas):
    counts = []

    class Counting(tf.keras.Model):
        def train_step(self, data):
            counts.append(tf.distribute.get_strategy().num_replicas_in_sync)
            counts.append(tf.distribute.get_replica_context().num_replicas_in_sync)
            return super().train_step(data)

    fit(softmax_regression(replicas, cls=Counting), X, Y)
    assert set(counts) == {1}


@pytest.mark.skipif(has.sessions, reason="1.x exports no functions")
def test_a_model_that_always_drops_is_exported_in_portable_mode(tmp_path, caplog):
    plain = tf.Module()
    plain.dropout = layers.Dropout(0.5)
    try:
        tf.saved_model.save(plain, str(tmp_path / "plain"))
    except TypeError as error:
        pytest.skip(f"this release cannot export a layer even without tfcompat: {error}")
    tfcompat.set_deterministic(1, ops=False, portable=True)
    dropout, module = layers.Dropout(0.5), tf.Module()
    module.dropout = dropout
    module.call = tf.function(lambda x: dropout(x, training=True), [tf.TensorSpec([None, 64])])
    if has.keras3:
        module.seed = dropout.seed_generator.state.value
    with caplog.at_level(logging.WARNING, "tfcompat"):
        tf.saved_model.save(module, str(tmp_path))
    kept = tf.saved_model.load(str(tmp_path))
    assert set(kept.call(tf.ones([2, 64])).numpy().ravel()) == {0, 2}
    assert "Not portable" not in caplog.text
