"""Runs that diverge or are stopped, and the logs that they leave."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import reference
from tests.support.keras import assert_close, fit, forget_models, softmax_regression
from tfcompat import CheckpointError, save_checkpoint

callbacks = tf.keras.callbacks
X, Y = reference.data(8)
HALVES = [(X[:4], Y[:4]), (X[4:], Y[4:])]


@pytest.fixture
def path(tmp_path):
    forget_models()
    return tmp_path / "run"


class StopAfter(callbacks.Callback):
    def __init__(self, batches):
        super().__init__()
        self.left = batches

    def on_batch_end(self, batch, logs=None):
        self.left -= 1
        self.model.stop_training = self.left <= 0


def logged_epochs(log):
    return [line.split(",")[0] for line in log.read_text().split()]


def test_divergence_never_replaces_the_file(path, caplog):
    model = softmax_regression()
    fit(model, X, Y, checkpoint=path)
    good = path.read_bytes()
    fit(model, X, Y, sample_weight=np.full(8, np.inf), epochs=2, checkpoint=path)
    assert "Epoch 2 is not saved, because the loss is NaN" in caplog.text
    infinite = [weight + np.inf for weight in reference.initial_weights()]
    spoil = callbacks.LambdaCallback(on_epoch_end=lambda *_: model.set_weights(infinite))
    fit(model, X, Y, epochs=2, checkpoint=path, callbacks=[spoil])
    assert "because the weight model/layers/0/0 is NaN or infinite" in caplog.text
    with pytest.raises(CheckpointError, match="stays as it was"):
        save_checkpoint(model, path)
    assert path.read_bytes() == good


@pytest.mark.parametrize(("batches", "repeated"), [(3, [1, 2]), (4, [2])])
def test_a_run_that_the_users_callback_stopped_goes_on(batches, repeated, path):
    log, begun = path.with_name("log.csv"), []
    logger = callbacks.CSVLogger(str(log))
    watch = callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: begun.append(epoch))
    options = {"batch_size": 4, "epochs": 3, "checkpoint": path}
    patient = callbacks.EarlyStopping("loss", patience=9)
    first = [StopAfter(batches), patient, callbacks.CSVLogger(str(log))]
    fit(softmax_regression(momentum=0.9), X, Y, callbacks=first, **options)
    model = softmax_regression(momentum=0.9)
    for _ in range(2):  # The second call finds a run that has ended.
        assert fit(model, X, Y, callbacks=[watch, logger], **options).epoch == [0, 1, 2]
        assert begun == repeated and logged_epochs(log) == ["epoch", "0", "1", "2"]
    expected = reference.momentum_epochs(reference.initial_weights(), HALVES * 3, 0.5, 0.9)
    assert_close(model.get_weights(), expected)
    assert not logger.append and logger.append_header


def test_a_run_that_stopped_early_stays_ended(path):
    model = softmax_regression()
    stop = callbacks.EarlyStopping("loss", min_delta=9, patience=1)
    assert fit(model, X, Y, epochs=5, callbacks=[stop], checkpoint=path).epoch == [0, 1]
    assert fit(model, X, Y, epochs=5, checkpoint=path).epoch == [0, 1]


def test_a_log_keeps_its_columns_when_only_some_epochs_validate(path):
    whole, parts = path.with_name("whole.csv"), path.with_name("parts.csv")
    for log, epochs in [(whole, 3), (parts, 1), (parts, 3)]:
        options = {"validation_data": (X, Y), "validation_freq": 2, "checkpoint": f"{log}.run"}
        listeners = [callbacks.CSVLogger(str(log))]
        fit(softmax_regression(), X, Y, epochs=epochs, callbacks=listeners, **options)
    assert parts.read_text() == whole.read_text()
