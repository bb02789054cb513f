"""Keras's real callbacks, the progress bar and the History."""

import csv
import inspect
import json
import pickle

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import FEW, RATE, assert_close, fit, softmax_regression
from tfcompat._platform.tf import has

callbacks = tf.keras.callbacks
X, Y = reference.data(52)


@pytest.mark.parametrize("replicas", [1, FEW])
def test_keras_callbacks_together(tmp_path, replicas):
    model, rates = softmax_regression(replicas), [0.5, 0.25, 0.125]
    history = fit(
        model,
        *(X, Y),
        epochs=10,
        validation_data=(X, Y),
        callbacks=[
            callbacks.LearningRateScheduler(lambda epoch: rates[epoch]),
            callbacks.EarlyStopping("val_acc", min_delta=2, patience=2),
            callbacks.ModelCheckpoint(
                str(tmp_path / "{epoch}-{val_acc:.2f}-{val_accuracy:.2f}.weights.h5"),
                save_weights_only=True,
            ),
            callbacks.CSVLogger(str(tmp_path / "log.csv")),
            callbacks.TensorBoard(str(tmp_path / "board")),
        ],
    )
    weights, by_epoch = reference.initial_weights(), []
    for rate in rates:
        weights = reference.sgd_epoch(weights, X, Y, 32, rate)
        by_epoch.append(weights)
    scores = [reference.scores(each, X, Y) for each in by_epoch]

    assert isinstance(history, callbacks.History) and model.history is history
    assert history.epoch == [0, 1, 2]
    assert_close(model.get_weights(), weights)
    assert set(history.history) == {"loss", "accuracy", "val_loss", "val_accuracy", "learning_rate"}
    assert history.history["lr"] == history.history["learning_rate"] == rates
    assert (
        history.history["acc"] == history.history.get("accuracy") and "val_acc" in history.history
    )
    assert type(pickle.loads(pickle.dumps(history.history))) is dict
    assert json.loads(json.dumps(history.history)) == history.history

    with open(tmp_path / "log.csv") as file:
        logged = [float(row["val_loss"]) for row in csv.DictReader(file)]
    assert_close(logged, [each["loss"] for each in scores])
    events = b"".join(path.read_bytes() for path in (tmp_path / "board").rglob("events.*"))
    assert b"epoch_accuracy" in events and b"loss" in events
    inputs = tf.keras.Input((5,))
    saved = tf.keras.Model(inputs, tf.keras.layers.Dense(3)(inputs))
    accuracy = scores[1]["accuracy"]
    saved.load_weights(str(tmp_path / f"2-{accuracy:.2f}-{accuracy:.2f}.weights.h5"))
    assert_close(saved.get_weights(), by_epoch[1])


def test_plateau_and_restoring_the_best_weights():
    model = softmax_regression(2)
    plateau = callbacks.ReduceLROnPlateau("acc", factor=0.5, patience=1, min_delta=2, mode="max")
    stop = callbacks.EarlyStopping("loss", min_delta=100, patience=3, restore_best_weights=True)
    history = fit(model, X, Y, epochs=10, callbacks=[plateau, stop]).history
    assert history["lr"] == [RATE, RATE, RATE / 2, RATE / 4]
    first = reference.sgd_epoch(reference.initial_weights(), X, Y, 32, RATE)
    assert_close(model.get_weights(), first)


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_saved_model_loads_and_trains_on(tmp_path, replicas):
    path = str(tmp_path / ("model.keras" if has.keras3 else "model.h5"))
    model = softmax_regression(replicas, momentum=0.9)
    fit(model, X, Y, callbacks=[callbacks.ModelCheckpoint(path)])
    loaded = tf.keras.models.load_model(path)
    fit(loaded, X, Y)
    expected = softmax_regression(momentum=0.9)
    expected.fit(X, Y, epochs=2, shuffle=False, verbose=0)
    assert_close(loaded.get_weights(), expected.get_weights())


class Diary(callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.events = []
        for hook in (
            "train_begin",
            "epoch_begin",
            "test_begin",
            "test_end",
            "epoch_end",
            "train_end",
        ):
            setattr(self, f"on_{hook}", lambda *args, hook=hook, **_: self.events.append(hook))

    def on_train_batch_end(self, batch, logs=None):
        self.events.append(batch)
        self.loss = logs["loss"]
        self.model.stop_training = len(self.events) > 9


def test_the_users_callback_sees_each_batch_and_can_stop_within_an_epoch():
    model, diary = softmax_regression(), Diary()
    history = fit(
        model,
        X,
        Y,
        batch_size=20,
        epochs=9,
        initial_epoch=4,
        validation_data=(X, Y),
        callbacks=[diary],
    )
    end = ["test_begin", "test_end", "epoch_end"]
    assert diary.events == [
        *("train_begin", "epoch_begin", 0, 1, 2, *end),
        *("epoch_begin", 0, *end, "train_end"),
    ]
    assert history.epoch == [4, 5] and diary.params["steps"] == 3 and diary.params["epochs"] == 9
    weights = reference.sgd_epoch(reference.initial_weights(), X, Y, 20, RATE)
    assert_close([diary.loss], [reference.scores(weights, X[:20], Y[:20])["loss"]])
    assert_close(model.get_weights(), reference.sgd_step(weights, X[:20], Y[:20], RATE))


@pytest.mark.parametrize("replicas", [1, 2])
def test_grouping_steps_does_not_change_results(replicas):
    grouped, single = softmax_regression(replicas), softmax_regression(replicas)
    x, y = reference.data(301)
    fit(grouped, x, y, batch_size=3)
    fit(single, x, y, batch_size=3, callbacks=[callbacks.TerminateOnNaN()])
    assert all(map(np.array_equal, grouped.get_weights(), single.get_weights()))
    expected = reference.sgd_epoch(reference.initial_weights(), x, y, 3, RATE)
    assert_close(grouped.get_weights(), expected, 1e-3)


@pytest.mark.parametrize("verbose", [0, 1, 2])
def test_progress_bar(capsys, verbose):
    def batches():
        yield X[:32], Y[:32]
        yield X[32:], Y[32:]

    model = softmax_regression()
    history = fit(model, batches, epochs=2, verbose=verbose, validation_data=(X, Y)).history
    shown = capsys.readouterr().out
    assert bool(shown) == bool(verbose)
    if verbose:
        assert "Epoch 2/2" in shown and ("2/2" in shown.split("Epoch 2/2")[1] or verbose == 2)
        for name in ("loss", "val_accuracy"):
            assert f" {name}: {history[name][-1]:.4f}" in shown.splitlines()[-1]


def test_tensorboard_histograms(tmp_path):
    board = callbacks.TensorBoard(str(tmp_path), histogram_freq=1, update_freq="batch")
    fit(softmax_regression(), X, Y, epochs=2, validation_data=(X, Y), callbacks=[board])
    events = b"".join(path.read_bytes() for path in tmp_path.rglob("events.*"))
    assert b"epoch_loss" in events and b"kernel" in events


@pytest.mark.skipif(
    not hasattr(callbacks, "BackupAndRestore"), reason="this release has no BackupAndRestore"
)
def test_backup_and_restore_resumes_with_the_same_order(tmp_path):
    def crash(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    def train(*extra):
        model = softmax_regression()
        history = fit(model, X, Y, epochs=4, shuffle=True, callbacks=list(extra))
        return model.get_weights(), history.epoch

    tfcompat.set_deterministic(1, ops=False)
    with pytest.raises(KeyboardInterrupt):
        train(
            callbacks.BackupAndRestore(str(tmp_path)),
            callbacks.LambdaCallback(on_epoch_begin=crash),
        )
    weights, epochs = train(callbacks.BackupAndRestore(str(tmp_path)))
    assert epochs == [2, 3]
    assert_close(weights, train()[0])


@pytest.mark.skipif(
    "save_freq" not in inspect.signature(callbacks.ModelCheckpoint).parameters,
    reason="this release's ModelCheckpoint has no save_freq",
)
def test_save_freq_counts_batches(tmp_path):
    path, model = str(tmp_path / "model.weights.h5"), softmax_regression()
    saver = callbacks.ModelCheckpoint(path, save_weights_only=True, save_freq=2)
    fit(model, X, Y, batch_size=20, callbacks=[saver])
    model.load_weights(path)
    two_steps = reference.sgd_epoch(reference.initial_weights(), X[:40], Y[:40], 20, RATE)
    assert_close(model.get_weights(), two_steps)


def test_scores_unpack_in_the_order_of_evaluate_generator():
    """``migrate`` relies on it."""
    inputs = tf.keras.Input((5,))
    model = tf.keras.Model(inputs, [tf.keras.layers.Dense(1, name=name)(inputs) for name in "za"])
    model.compile("sgd", "mse", metrics={"z": "mse", "a": "mae"})
    names = list(tfcompat.evaluate_dataset(model, X, [X[:, :1]] * 2))
    assert names == ["loss", "z_loss", "a_loss", "z_mse", "a_mae"]
