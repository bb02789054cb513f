"""A resumed run gets the batches that it would have got, or says that it does not."""

import random
import types

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import fit, forget_models, softmax_regression
from tests.support.marks import main_lines
from tfcompat._checkpoints import positions

pytestmark = main_lines

X, Y = reference.data(24)
SHARED = random.Random()


def pick():
    return SHARED.randrange(24)


def drawing():
    """It draws from generators in four places, for each batch and to reorder its rows."""
    SHARED.seed(1)
    enclosed = np.random.RandomState(2)
    modern = getattr(np.random, "default_rng", np.random.RandomState)

    class Drawing(tf.keras.utils.Sequence):
        def __init__(self):
            super().__init__()
            self.own, self.order = np.random.RandomState(3), np.arange(24)
            self.tools = {"mix": types.SimpleNamespace(permute=modern(4).permutation)}

        def __len__(self):
            return 3

        def __getitem__(self, index):
            rows = [pick(), enclosed.randint(24), self.own.randint(24)]
            rows = self.order[[*rows, self.tools["mix"].permute(24)[0]]]
            return X[rows], Y[rows]

        def on_epoch_end(self):
            enclosed.shuffle(self.order)
            self.own.shuffle(self.order)

    return Drawing()


class Counting(tf.keras.utils.Sequence):
    calls = 0

    def __len__(self):
        return 4

    def __getitem__(self, index):
        self.calls += 1
        return X[self.calls :][:4], Y[self.calls :][:4]


def cached():
    return tf.data.Dataset.from_tensor_slices((X, Y)).shuffle(24, seed=1).cache().batch(8)


INPUTS = {
    "sequence": lambda: {"x": drawing(), "shuffle": True},
    "steps": lambda: {"x": drawing(), "steps_per_epoch": 2, "validation_data": drawing()},
    "cache": lambda: {"x": cached()},
    "counting": lambda: {"x": Counting()},
}


def train(kind, path, *stops):
    for epochs in stops:
        forget_models()
        tfcompat.set_deterministic(1, ops=False, portable=True)
        model = softmax_regression()
        history = fit(model, epochs=epochs, checkpoint=path, **INPUTS[kind]())
    return [weight.tobytes() for weight in model.get_weights()], dict(history.history)


@pytest.mark.parametrize("kind", ["sequence", "steps", "cache"])
def test_bit_for_bit(kind, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(positions, "READING_SECONDS", 0)
    assert train(kind, tmp_path / "run", 3, 4) == train(kind, None, 4)
    assert "resum" not in caplog.text


def test_state_that_cannot_be_restored_is_reported(tmp_path, caplog):
    train("counting", tmp_path / "run", 1, 2)
    assert "The resumed run is not bit for bit" in caplog.text
