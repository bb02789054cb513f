"""The declared patches, against the installed release."""

import importlib
import logging
import pathlib

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import fit, layers, softmax_regression
from tfcompat._common.state import state
from tfcompat._platform import seeds
from tfcompat._platform.patching import Patches, Span, sites
from tfcompat._platform.tf import has
from tfcompat._steps.replicas import metrics

X, Y = reference.data(8)


def groups():
    """Those of all modules but the ones of other generations, which may not be importable."""
    package = pathlib.Path(tfcompat.__file__).parent
    absent = {"tf1": not has.sessions, "tf2": has.sessions, "keras3": not has.keras3}
    # The targets of behave_as exist only under it, where its own tests find them.
    absent.update({"converted_model.py": has.keras_knows_strategies, "_behave_as": True})
    for path in package.rglob("*.py"):
        parts = path.relative_to(package.parent).parts
        if "= Patches(" in path.read_text() and not any(map(absent.get, parts)):
            if has.keras_knows_strategies and "1_13" in path.name:
                continue
            module = importlib.import_module(".".join(parts)[:-3])
            yield from (each for each in vars(module).values() if isinstance(each, Patches))


def test_every_named_target_exists():
    patches = [each for group in groups() for each in group.declared if each.is_for(has)]
    named = [each for each in patches if not any("<" in target for target in each.targets)]
    assert len(named) > 25
    for patch in named:
        assert patch.find_targets(), patch.targets


def test_a_missing_target_is_named_with_its_patch_and_the_release(monkeypatch):
    model, before = softmax_regression(), sites.patched_names()
    with monkeypatch.context() as changed:
        changed.setattr(metrics.patches.declared[0], "targets", ["tf.keras.metrics.Mean.renamed"])
        with pytest.raises(tfcompat.UnsupportedError) as error:
            fit(model, X, Y)
    for words in (
        "note_updated_metrics",
        "Mean.renamed",
        f"TensorFlow {has.tensorflow}",
        "tfcompat pin",
    ):
        assert words in str(error.value)
    assert sites.patched_names() == before and not hasattr(tf.keras.metrics.Mean, "renamed")
    assert np.array_equal(model.get_weights()[0], np.float32(reference.initial_weights()[0]))


@pytest.mark.parametrize("owners", [[], [None], [object]], ids=["none", "not_found", "lacks_it"])
def test_a_target_that_the_caller_finds_can_be_missing_too(owners):
    patches = Patches(Span.TRACE)

    @patches.wrap("<its owner>.method", reason="It is a test.", on=lambda: owners)
    def lost():
        pass

    with pytest.raises(tfcompat.UnsupportedError, match="lost needs"):
        with patches.applied():
            lost()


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
