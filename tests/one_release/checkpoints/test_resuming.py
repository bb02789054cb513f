"""``fit_dataset(checkpoint=...)``."""

import os
import signal

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.one_release.input.test_workers import Augmenting
from tests.support import cases, reference
from tests.support.keras import fit, forget_models, layers, scope, softmax_regression
from tests.support.marks import main_lines

pytestmark = main_lines

callbacks = tf.keras.callbacks
X, Y = reference.data(48)


class Net(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.dropout, self.out = layers.Dropout(0.3), layers.Dense(3, "softmax")

    def call(self, x, training=None):
        return self.out(self.dropout(x, training=training))


def endless():
    while True:
        rows = np.random.randint(48, size=8)
        yield X[rows], Y[rows]


INPUTS = {
    "arrays": lambda: {"x": X, "y": Y, "batch_size": 10, "steps_per_epoch": 3},
    "sequence": lambda: {"x": Augmenting(5), "workers": 2},
    "generator": lambda: {"x": endless(), "steps_per_epoch": 3},
    "dataset": lambda: {
        "x": tf.data.Dataset.from_tensor_slices((X, Y)).shuffle(48, seed=1),
        "batch_size": 16,
    },
}


def run(kind, path, stop=None, at=3):
    """The validation loss improves by too little, so the rate falls and then training stops."""
    forget_models()
    tfcompat.set_deterministic(1, ops=False, portable=True)
    with scope():
        model = Net()
        model.compile(tf.keras.optimizers.Adam(0.05), cases.SPARSE)
    listeners = [
        callbacks.ReduceLROnPlateau(patience=2, min_delta=9),
        callbacks.EarlyStopping(patience=5, min_delta=9, restore_best_weights=kind == "generator"),
        callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: epoch == at and stop and stop()),
    ]
    options = {"validation_data": Augmenting(2), "callbacks": listeners, "checkpoint": path}
    history = fit(model, epochs=9, shuffle=True, **INPUTS[kind](), **options)
    return [w.tobytes() for w in model.get_weights()], history.epoch, dict(history.history)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def test_after_kill_9(fresh, tmp_path):
    path = tmp_path / "runs" / "one"
    with pytest.raises(AssertionError, match="wait status 9"):
        fresh(run, "sequence", path, kill)
    expected = run("sequence", None)
    assert expected[1] == list(range(6)) and len(set(expected[2]["learning_rate"])) > 1
    assert fresh(run, "sequence", path, kill, 2) == expected  # It does not do that epoch again.
    assert run("sequence", path, kill, 6) == expected  # Nor any after it has stopped.


@pytest.mark.parametrize("kind", ["arrays", "generator", "dataset"])
def test_each_kind_of_input_goes_on_where_it_was(kind, tmp_path):
    with pytest.raises(ZeroDivisionError):
        run(kind, tmp_path / "run", lambda: 1 / 0)
    assert run(kind, tmp_path / "run") == run(kind, None)


def test_more_epochs_on_replicas(tmp_path, caplog):
    for epochs, replicas in [(1, 1), (3, 2), (3, 1)]:
        forget_models()
        model = softmax_regression(replicas, momentum=0.9)
        history = fit(model, X, Y, batch_size=48, epochs=epochs, checkpoint=tmp_path / "run")
    expected = reference.momentum_epochs(reference.initial_weights(), [(X, Y)] * 3, 0.5, 0.9)
    np.testing.assert_allclose(model.get_weights()[0], expected[0], atol=1e-5)
    assert len(history.history["loss"]) == 3 and caplog.text.count("has ended, after 3") == 1


def test_a_bad_checkpoint_stops_the_run_before_it_trains(tmp_path):
    model, path = softmax_regression(), tmp_path / "run"
    path.write_bytes(b"PK")
    for where, message in [(path, "truncated"), (path / "below", "cannot be written")]:
        with pytest.raises(tfcompat.CheckpointError, match=message):
            fit(model, X, Y, checkpoint=where)
    assert path.read_bytes() == b"PK"
    np.testing.assert_allclose(model.get_weights()[0], reference.initial_weights()[0], atol=1e-6)
