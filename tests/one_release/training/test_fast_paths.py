"""What makes training fast, and that it changes no result. Nothing here is timed."""

import inspect
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import (
    RATE,
    assert_close,
    assert_replicas_agree,
    copies,
    fit,
    scope,
    softmax_regression,
)
from tests.support.marks import outside_ci
from tfcompat._input import sources
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import has
from tfcompat._platform.tf2 import updates
from tfcompat._portable import hashing
from tfcompat._steps.cache import ProgramCache
from tfcompat._training.feeders import Feeder

callbacks = tf.keras.callbacks
X, Y = reference.data(100)
COMPILE_TAKES = inspect.signature(tf.keras.Model.compile).parameters


def group_sizes(*args, **kwargs):
    with mock.patch.object(Feeder, "run", autospec=True, side_effect=Feeder.run) as run:
        fit(*args, **kwargs)
    return [len(call[0][1]) for call in run.call_args_list]


def test_a_second_call_does_not_trace():
    model, options = softmax_regression(), {"batch_size": 3, "validation_split": 0.2}
    counting = mock.patch.object(
        ProgramCache, "replace", autospec=True, side_effect=ProgramCache.replace
    )
    with counting as compile:
        fit(model, X, Y, **options)
        assert compile.call_count == 2
        fit(model, X, Y, **options, epochs=2, verbose=1, callbacks=[callbacks.TerminateOnNaN()])
        assert compile.call_count == 2


@pytest.mark.skipif(has.sessions, reason="1.x runs one batch a call, except on a TPU")
def test_only_hooks_that_act_stop_the_grouping(tmp_path):
    seen, model = [], softmax_regression()
    idle = [callbacks.LambdaCallback(on_epoch_end=lambda *_: None)]
    if has.optimizer_clips:  # Earlier ones do not tell whether they profile.
        idle.append(callbacks.TensorBoard(str(tmp_path), profile_batch=0))
    assert max(group_sizes(model, X, Y, batch_size=2, callbacks=idle)) > 1
    acting = callbacks.LambdaCallback(on_batch_end=lambda batch, logs: seen.append(batch))
    if has.keras3:
        acting = callbacks.LambdaCallback(on_train_batch_end=acting.on_batch_end)
    assert group_sizes(model, X, Y, batch_size=2, callbacks=[acting]) == [1] * 50
    assert seen == list(range(50))


class Decay(callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.seen, self.outputs = [], []

    def on_train_batch_begin(self, batch, logs=None):
        self.model.optimizer.learning_rate.assign(RATE / (1 + batch))
        self.seen.append(batch)

    def on_train_batch_end(self, batch, logs=None):
        self.seen.append(batch)

    def on_predict_batch_end(self, batch, logs=None):
        self.outputs.append(logs["outputs"])


@pytest.mark.skipif("steps_per_execution" not in COMPILE_TAKES, reason="it came with 2.4")
@pytest.mark.parametrize("replicas", [1, 2])
def test_callbacks_look_on_as_steps_per_execution_says(replicas):
    model, decay = softmax_regression(replicas), Decay()
    with scope(replicas):
        model.compile(model.optimizer, model.loss, steps_per_execution=7)
    assert group_sizes(model, X, Y, batch_size=6, callbacks=[decay]) == [7, 7, 2, 1]
    assert decay.seen == [0, 6, 7, 13, 14, 16]
    weights = reference.initial_weights()
    for first in (0, 7, 14):
        rows = slice(6 * first, 6 * (first + 7))
        weights = reference.sgd_epoch(weights, X[rows], Y[rows], 6, RATE / (1 + first))
    assert_close(model.get_weights(), weights)
    outputs = tfcompat.predict_dataset(model, X, batch_size=6, callbacks=[decay])
    assert list(map(len, decay.outputs)) == [42, 42, 16]
    assert np.array_equal(np.concatenate(decay.outputs), outputs)


@pytest.mark.parametrize("limit", [1, 200, 1 << 20])
def test_arrays_give_the_same_batches_however_many_are_gathered(monkeypatch, limit):
    monkeypatch.setattr(sources, "READ_BYTES", limit)
    tfcompat.set_deterministic(3, ops=False)
    rows = np.arange(100)
    order = np.random.RandomState([3, 1, 0]).permutation(100)
    given = [x.tolist() for x in tfcompat.batches(rows, batch_size=7, shuffle=True)]
    assert given == [order[start : start + 7].tolist() for start in range(0, 100, 7)]


@pytest.mark.parametrize("rate", [0.0, 1e-9, 0.1, 0.2, 0.25 + 2**-24, 0.5, 0.9, 1 - 1e-9, 1.0])
def test_a_mask_from_bits_is_the_mask_from_fractions(rate):
    near = (int(rate * 2**23) + np.arange(-2, 3)[:, None]) * 512 + [0, 511]
    bits = np.array([0, 2**31 - 1, 2**31, 2**32 - 1, *near.ravel() % 2**32], "uint32")
    (kept,) = runtime.evaluate([hashing.at_least(tf.constant(bits.view("int32")), rate)])
    assert kept.tolist() == (((bits >> 9) + 0.5) / 2**23 >= float(np.float32(rate))).tolist()


def test_a_step_may_return_its_input_and_a_value_twice():
    def step(x, word):
        total = tf.reduce_sum(x)
        return x, total, total, word

    with scope():
        x, *totals, word = tfcompat.run_replica(step, (np.array(b"a", object),), batch=X)[0]
        assert tfcompat.run_replica(lambda: None) == (None,)
    assert np.array_equal(x, X.astype("float32")) and np.asarray(word).item() == b"a"
    assert_close([float(each) for each in totals], [X.sum()] * 2)


@pytest.mark.skipif(not has.optimizers_build_once, reason="earlier updates are one op each")
def test_an_update_is_traced_only_for_the_graph_that_runs():
    model, sgd = softmax_regression(2, momentum=0.5), tf.keras.optimizers.SGD
    with mock.patch.object(sgd, "update_step", autospec=True, side_effect=sgd.update_step) as step:
        fit(model, X[:64], Y[:64])
    assert step.call_count == 2  # One for each weight. The first replica's serves both.
    batches = [(X[:32], Y[:32]), (X[32:64], Y[32:64])]
    expected = reference.momentum_epochs(reference.initial_weights(), batches, RATE, 0.5)
    for weight, wanted in zip(model.trainable_weights, expected):
        assert_close(copies(model.distribute_strategy, weight), [wanted] * 2)


@outside_ci
@pytest.mark.skipif(not has.optimizers_build_once, reason="earlier updates are one op each")
@pytest.mark.parametrize("name", [*updates._PLAIN, "Nadam"])
@pytest.mark.parametrize("scheduled", [False, True])
def test_each_replica_ends_as_plain_fit_does_with_each_optimizer(name, scheduled):
    def compiled(replicas):
        model, optimizers = softmax_regression(replicas), tf.keras.optimizers
        rate = optimizers.schedules.ExponentialDecay(0.1, 1, 0.5) if scheduled else 0.1
        with scope(replicas):
            model.compile(getattr(optimizers, name)(rate), model.loss)
        return model

    if not hasattr(tf.keras.optimizers, name):
        pytest.skip("this release lacks it")
    plain, model = compiled(1), compiled(2)
    plain.fit(X[:96], Y[:96], shuffle=False, verbose=0)
    fit(model, X[:96], Y[:96])
    assert_close(model.get_weights(), plain.get_weights())
    assert_replicas_agree(model.distribute_strategy, model)
