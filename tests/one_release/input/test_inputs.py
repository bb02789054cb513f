"""Every kind of input, and the order in which its examples are used."""

import time

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import FEW, RATE, assert_close, fit, layers, scope, softmax_regression
from tfcompat._platform import seeds
from tfcompat._platform.tf import has

X, Y = reference.data(52)


class Sequence(tf.keras.utils.Sequence):
    """A ``PyDataset`` on Keras 3."""

    def __init__(self, x, y, size=32, delay=0):
        super().__init__()
        self.x, self.y, self.size, self.delay = x, y, size, delay
        self.asked, self.epochs_ended = [], 0

    def __len__(self):
        return -(-len(self.x) // self.size)

    def __getitem__(self, index):
        self.asked.append(index)
        time.sleep(self.delay * (index % 2))
        rows = slice(index * self.size, (index + 1) * self.size)
        return self.x[rows], self.y[rows]

    def on_epoch_end(self):
        self.epochs_ended += 1


def generator(x=X, y=Y, size=32):
    for start in range(0, len(x), size):
        yield x[start : start + size], y[start : start + size]


def dataset():
    return tf.data.Dataset.from_tensor_slices((X, Y))


#: Each gives the positional arguments and the batch size.
KINDS = {
    "arrays": lambda: ((X, Y), None),
    "literals": lambda: ((X.tolist(), Y.tolist()), None),
    "tensors": lambda: ((tf.constant(X), tf.constant(Y)), 32),
    "list": lambda: (([X], [Y]), None),
    "dict": lambda: (({"features": X}, Y), None),
    "dataframe": lambda: ((pd.DataFrame(X), pd.Series(Y, index=np.arange(52)[::-1])), None),
    "sparse_matrix": lambda: ((scipy.sparse.coo_matrix(X), Y), None),
    "dataset_of_examples": lambda: ((dataset(),), 32),
    "dataset_of_batches": lambda: ((dataset().batch(32),), None),
    "generator": lambda: ((generator(),), None),
    "generator_function": lambda: ((generator,), None),
    "sequence": lambda: ((Sequence(X, Y),), None),
}


@pytest.mark.parametrize("replicas", [1, FEW])
def test_every_kind_trains_validates_evaluates_and_predicts(replicas):
    """One model serves all kinds, since each new model or structure is traced anew."""
    model = softmax_regression(replicas)
    trained = reference.sgd_epoch(reference.initial_weights(), X, Y, 32, RATE)
    scores = reference.scores(trained, X, Y)
    for name, kind in KINDS.items():
        if name in ("list", "dict") and replicas > 1:
            continue
        print("Input:", name)
        model.set_weights(reference.initial_weights())
        (data, size), held_out = kind(), kind()[0]
        held_out = held_out if len(held_out) > 1 else held_out[0]
        history = fit(model, *data, batch_size=size, validation_data=held_out).history
        assert_close(model.get_weights(), trained)
        assert_close({key: history[f"val_{key}"][0] for key in scores}, scores)
        assert_close(tfcompat.evaluate_dataset(model, *kind()[0], batch_size=size), scores)
        predictions = tfcompat.predict_dataset(model, kind()[0][0], batch_size=size)
        assert_close(predictions, reference.probabilities(trained, X))


@pytest.mark.parametrize("kind", KINDS)
def test_batches(kind):
    data, size = KINDS[kind]()
    got = list(tfcompat.batches(*data, batch_size=size))
    flat = [[part["features"] if isinstance(part, dict) else part for part in each] for each in got]
    x, y = ([np.squeeze(each[index]) for each in flat] for index in (0, 1))
    assert [len(part) for part in x] == [32, 20] and x[0].dtype == np.float32
    assert_close([np.concatenate(x), np.concatenate(y)], [X, Y])


def test_batches_shuffle_anew_each_time_and_follow_the_seed():
    def orders():
        tfcompat.set_deterministic(5, ops=False)
        rows = np.arange(40)
        return [np.concatenate(list(tfcompat.batches(rows, shuffle=True))).tolist() for _ in "12"]

    first, second = orders()
    assert sorted(first) == sorted(second) == list(range(40))
    assert first != second and orders() == [first, second]


def test_validation_datasets_are_batched_only_if_they_hold_examples():
    model = softmax_regression()
    for held_out in (dataset(), dataset().batch(7)):
        history = fit(model, X, Y, batch_size=32, validation_data=held_out).history
        assert_close(history["val_loss"], [reference.scores(model.get_weights(), X, Y)["loss"]])


def test_validation_split_steps_and_frequency():
    model = softmax_regression()
    history = fit(
        model,
        *(X, Y),
        epochs=3,
        validation_split=0.25,
        validation_batch_size=5,
        validation_steps=2,
        validation_freq=[2, 3],
    ).history
    weights, losses = reference.initial_weights(), []
    for _ in range(3):
        weights = reference.sgd_epoch(weights, X[:39], Y[:39], 32, RATE)
        losses.append(reference.scores(weights, X[39:49], Y[39:49])["loss"])
    assert_close(model.get_weights(), weights)
    assert_close(history["val_loss"], losses[1:])


class Recorder(tf.keras.Model):
    """Logs the first row of each batch."""

    def call(self, x):
        return x

    def train_step(self, data):
        return {"first": tf.reshape(data[0], [-1])[0]}


def recorder():
    with scope():
        model = Recorder()
        model.compile("sgd")
    return model


def order(model, *data, **options):
    """The first row of each batch, epoch by epoch."""
    epochs = []
    watch = tf.keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: epochs.append([]),
        on_batch_end=lambda _, logs: epochs[-1].append(int(logs["first"])),
    )
    fit(model, *data, callbacks=[watch], **options)
    return epochs


ROWS = np.arange(12.0)


def test_shuffling_follows_the_seed_and_the_epochs_trained():
    tfcompat.set_deterministic(3, ops=False)
    options = {"batch_size": 1, "shuffle": True}
    whole = order(recorder(), ROWS, ROWS, epochs=3, **options)
    assert all(sorted(epoch) == list(range(12)) for epoch in whole)
    assert len({tuple(epoch) for epoch in whole}) == 3
    model = recorder()
    assert [order(model, ROWS, ROWS, **options)[0] for _ in range(3)] == whole
    assert order(recorder(), ROWS, ROWS, epochs=3, initial_epoch=2, **options) == whole[2:]
    assert order(recorder(), Sequence(ROWS, ROWS, 1), epochs=3, shuffle=True, workers=3) == whole
    tfcompat.set_deterministic(4, ops=False)
    assert order(recorder(), ROWS, ROWS, epochs=3, **options) != whole


def test_workers_keep_the_order(monkeypatch):
    monkeypatch.setattr(seeds.streams(), "seed", None)
    sequence = Sequence(ROWS, ROWS, 1, delay=0.02)
    assert order(recorder(), sequence, epochs=2, workers=4) == [list(range(12))] * 2
    assert sorted(sequence.asked) == sorted([*range(12)] * 2) and sequence.epochs_ended == 2


def test_steps_per_epoch_continue_and_restart():
    model = recorder()
    for data, size in [
        ((ROWS, ROWS), 3),
        ((tf.data.Dataset.from_tensor_slices((ROWS, ROWS)),), 3),
        ((tf.data.Dataset.from_tensor_slices((ROWS, ROWS)).batch(3).repeat(),), None),
        ((lambda: generator(ROWS, ROWS, 3),), None),
        ((Sequence(ROWS, ROWS, 3),), None),
    ]:
        seen = order(model, *data, batch_size=size, epochs=3, steps_per_epoch=3, shuffle=False)
        assert seen == [[0, 3, 6], [9, 0, 3], [6, 9, 0]]


def test_a_spent_generator_raises():
    model = softmax_regression()
    with pytest.raises(tfcompat.InputError, match="generator can be read once"):
        fit(model, generator(), epochs=2)
    with pytest.raises(tfcompat.InputError, match="generator can be read once"):
        fit(model, X, Y, epochs=2, validation_data=generator())
    assert_close(model.get_weights(), reference.initial_weights())
    with pytest.raises(tfcompat.InputError, match="spent after 2 batches"):
        fit(model, generator(), epochs=2, steps_per_epoch=2)
    assert len(model.history.history["loss"]) == 1


def test_a_generators_error_reaches_the_caller():
    def failing():
        yield X, Y
        raise KeyError("the loader broke")

    with pytest.raises(KeyError, match="the loader broke"):
        fit(softmax_regression(), failing)


def test_batches_of_varying_length():
    x = tf.keras.Input((None, 1))
    model = tf.keras.Model(x, layers.GlobalAveragePooling1D()(x))
    batches = [np.arange(2.0 * length).reshape(2, length, 1) for length in (3, 5, 4)]
    predictions = tfcompat.predict_dataset(model, iter(batches))
    assert_close(predictions, np.concatenate([batch.mean(axis=1) for batch in batches]))


class Undeclared(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.convolution = layers.Conv1D(1, 4, kernel_initializer="ones")

    def call(self, x):
        return self.convolution(x)[:, 0]


def declared():
    x = tf.keras.Input((4, 1))
    return tf.keras.Model(x, layers.Dense(1, kernel_initializer="ones")(layers.Flatten()(x)))


def deferred():
    return tf.keras.Sequential([layers.Flatten(), layers.Dense(1, kernel_initializer="ones")])


@pytest.mark.parametrize("build", [declared, deferred, Undeclared])
@pytest.mark.parametrize("dtype", ["uint8", "bool"])
def test_narrow_dtypes(dtype, build):
    x, y = (X[:, :4, None] > 0).astype(dtype), (Y > 0).astype(dtype)
    with scope(2 if build is Undeclared else 1):
        model = build()
        model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    fit(model, x, y, batch_size=52)
    error = x.sum(axis=(1, 2)) - y.astype(float)
    assert_close(model.get_weights()[0].ravel(), 1 - 0.1 * 2 * error @ x[..., 0] / 52)


@pytest.mark.parametrize("mapped", [False, True], ids=["array", "memmap"])
def test_over_2_gb(tmp_path, mapped):
    """Pages that are never written take no memory and no disk."""
    shape = (2**15 + 64, 2**14)
    x = np.memmap(tmp_path / "x", "f4", "w+", shape=shape) if mapped else np.zeros(shape, "f4")
    assert x.nbytes > 2**31
    x[-1] = 1
    inputs = tf.keras.Input(shape[1:])
    model = tf.keras.Model(inputs, layers.Dense(1, kernel_initializer="zeros")(inputs))
    model.compile(tf.keras.optimizers.SGD(0.5), "mse")
    # The last batch lies beyond 2 GB. Validating there spares reading all that comes before.
    history = fit(
        model, x, np.arange(len(x)) == len(x) - 1, steps_per_epoch=2, validation_split=64 / len(x)
    ).history
    assert_close(history["val_loss"], [1 / 64], 1e-3)
    if has.sessions:
        assert tf.compat.v1.get_default_graph().as_graph_def().ByteSize() < 2**21


def test_a_generator_may_reuse_its_buffers():
    def refilling():
        x, y = np.empty((4, 5)), np.empty(4)
        for x[:], y[:] in generator(size=4):
            yield x, y

    model = softmax_regression()
    fit(model, refilling)
    assert_close(
        model.get_weights(), reference.sgd_epoch(reference.initial_weights(), X, Y, 4, RATE)
    )
