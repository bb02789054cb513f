"""A model that is compiled in another way does not get the file's optimizer."""

import json

import numpy as np
import pytest
import tensorflow as tf

from tests.support import cases, reference
from tests.support.keras import assert_close, fit, forget_models, softmax_regression
from tfcompat import CheckpointError, load_checkpoint, save_checkpoint

callbacks = tf.keras.callbacks
X, Y = reference.data(8)


@pytest.fixture
def path(tmp_path):
    forget_models()
    return tmp_path / "run"


def recompiled(model, rate):
    model.compile(tf.keras.optimizers.SGD(rate, momentum=0.9), cases.SPARSE)
    return model


def after(*stages):
    """NumPy's weights after stages of ``(epochs, rate)``, each with a new optimizer."""
    weights = reference.initial_weights()
    for epochs, rate in stages:
        weights = reference.momentum_epochs(weights, [(X, Y)] * epochs, rate, 0.9)
    return weights


def cut_in(epoch):
    return callbacks.LambdaCallback(on_epoch_begin=lambda now, _: 1 / (now != epoch))


def set_rate(model, rate):
    variable = getattr(model.optimizer, "learning_rate", None)
    if variable is None:
        tf.keras.backend.set_value(model.optimizer.lr, rate)
    else:
        model.optimizer.learning_rate = rate


def test_a_script_of_two_stages_that_is_cut_in_the_second(path, caplog):
    def script(*listeners):
        model = softmax_regression(momentum=0.9)
        done = len(fit(model, X, Y, epochs=2, checkpoint=path).epoch)
        options = {"initial_epoch": done, "checkpoint": path, "callbacks": listeners}
        assert fit(recompiled(model, 0.1), X, Y, epochs=5, **options).epoch == list(range(5))
        return model.get_weights()

    with pytest.raises(ZeroDivisionError):
        script(cut_in(4))
    assert_close(script(), after((2, 0.5), (3, 0.1)))
    assert caplog.text.count("A new stage starts") == 1 and "bit for bit" not in caplog.text


def test_a_run_that_was_cut_needs_a_choice(path):
    with pytest.raises(ZeroDivisionError):
        fit(
            softmax_regression(momentum=0.9), X, Y, epochs=3, checkpoint=path, callbacks=[cut_in(1)]
        )
    cut, model = path.read_bytes(), recompiled(softmax_regression(), 0.1)
    with pytest.raises(CheckpointError, match=r"is 0.1, but in the file 0.5.*restore_optimizer"):
        fit(model, X, Y, epochs=3, checkpoint=path)
    with pytest.raises(CheckpointError, match="leaves none to train"):
        fit(model, X, Y, epochs=1, checkpoint=path)
    for restore, stages in [(False, [(1, 0.5), (2, 0.1)]), (True, [(3, 0.5)])]:
        path.write_bytes(cut)
        fit(model, X, Y, epochs=3, checkpoint=path, restore_optimizer=restore)
        assert_close(model.get_weights(), after(*stages))


def test_a_rate_that_a_callback_set_goes_on_and_one_set_by_hand_stays(path, caplog):
    model, resumed = softmax_regression(), softmax_regression()
    slower = callbacks.LearningRateScheduler(lambda *_: 0.2)
    fit(model, X, Y, checkpoint=path, callbacks=[slower])
    fit(model, X, Y, epochs=2, checkpoint=path)
    fit(resumed, X, Y, epochs=3, checkpoint=path)
    assert_close(resumed.get_weights(), after((1, 0.2), (1, 0.2), (1, 0.2)))
    assert "stage" not in caplog.text
    set_rate(resumed, 0.01)
    resumed.set_weights(reference.initial_weights())
    fit(resumed, X, Y, epochs=4, checkpoint=path)
    assert_close(resumed.get_weights(), after((1, 0.01)))


def test_thawing_a_layer_starts_a_new_stage(path, caplog):
    model = tf.keras.Sequential([tf.keras.layers.Dense(3, input_shape=(5,))])
    model.layers[-1].trainable = False
    extended = tf.keras.Sequential([model, tf.keras.layers.Dense(3, "softmax")])
    fit(recompiled(extended, 0.1), X, Y, checkpoint=path)
    model.layers[-1].trainable = True
    load_checkpoint(recompiled(extended, 0.1), path)
    fit(extended, X, Y, epochs=2, checkpoint=path)
    assert caplog.text.count("other weights are frozen") == 2


def test_loading_after_a_new_compile(path, caplog):
    model = softmax_regression(momentum=0.9)
    fit(model, X, Y)
    save_checkpoint(model, path)
    for restore, stages in [(None, [(1, 0.5), (1, 0.1)]), (True, [(2, 0.5)])]:
        load_checkpoint(recompiled(model, 0.1), path, restore_optimizer=restore)
        fit(model, X, Y)
        assert_close(model.get_weights(), after(*stages))
    assert caplog.text.count("keeps its own state") == 1


def test_a_file_that_does_not_know_its_first_rate(path, caplog):
    model = softmax_regression(momentum=0.9)
    model.fit(X, Y, verbose=0)
    save_checkpoint(model, path)
    with pytest.raises(CheckpointError, match=r"may mean a new stage.*restore_optimizer"):
        load_checkpoint(recompiled(model, 0.1), path)
    with np.load(path) as file:
        arrays = {**file, "manifest": json.loads(str(file["manifest"]))}
    del arrays["manifest"]["entries"]["model"]["optimizers"]["optimizer"]["settings"]
    with open(path, "wb") as file:
        np.savez(file, **{**arrays, "manifest": json.dumps({**arrays["manifest"], "version": 1})})
    load_checkpoint(model, path)
    fit(model, X, Y)
    assert_close(model.get_weights(), after((2, 0.5)))
    assert "may mean a new stage" in caplog.text
