"""Two real worker processes on loopback, and the processes that train alone."""

import functools
import json
import multiprocessing
import os
import time
import traceback

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from examples import classifier
from tests.support import cases, coupling, reference
from tests.support.cluster import TWO, config
from tests.support.gpus import two_devices_on_this_worker
from tests.support.keras import (
    RATE,
    assert_close,
    fit,
    layers,
    randomise,
    scope,
    softmax_regression,
)
from tests.support.marks import main_lines, main_lines_and, only_on
from tests.support.offline.sitecustomize import save_coverage
from tests.support.portable import in_keras, in_numpy
from tests.support.tpu.host import free_ports
from tfcompat._platform.tf import has

has_workers = pytest.mark.skipif(not has.keras_knows_strategies, reason="1.13 has no such strategy")
START = reference.initial_weights()
X, Y = reference.data(33)  # In batches of 13, 13 and 7; or of 16, 16 and a single row.


def in_cluster(function, jobs=("worker", "worker")):
    """Each worker's result of ``function(number)``. Call it in a fresh process."""
    cluster, tasks = {}, []
    for job, port in zip(jobs, free_ports(len(jobs))):
        tasks.append({"type": job, "index": len(cluster.setdefault(job, []))})
        cluster[job].append(f"127.0.0.1:{port}")
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def work(number):
        os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": tasks[number]})
        np.random.seed(number)
        try:
            result = function(number)
            save_coverage()
            results.put((number, True, result))
        except BaseException:
            results.put((number, False, traceback.format_exc()))
        context.Event().wait()  # The other one may still need us.

    workers = [context.Process(target=work, args=(number,)) for number in range(len(jobs))]
    for worker in workers:
        worker.start()
    try:
        found, deadline = {}, time.monotonic() + 400
        for _ in workers:
            while results.empty():
                assert all(worker.is_alive() for worker in workers), "A worker has crashed."
                assert time.monotonic() < deadline, "The workers hang."
                time.sleep(0.05)
            number, succeeded, found[number] = results.get()
            assert succeeded, found[number]
        return [found[number] for number in sorted(found)]
    finally:
        for worker in workers:
            worker.kill()


def train(number):
    model = softmax_regression(None)
    strategy = tfcompat.get_strategy()
    assert "CollectiveAllReduce" in type(strategy.extended).__name__
    for batch_size in (13, 16):
        model.set_weights(START)
        history = fit(model, X, Y, batch_size=batch_size, validation_data=(X, Y)).history
        expected = reference.sgd_epoch(START, X, Y, batch_size, RATE)
        assert_close(model.get_weights(), expected)
        scores = reference.scores(expected, X, Y)
        assert_close({name: history[f"val_{name}"][0] for name in scores}, scores)
    assert_close(tfcompat.predict_dataset(model, X), reference.probabilities(expected, X))

    # Nothing is repeated or lost, also in an order that no seed fixes.
    shards = [
        [np.asarray(part).tolist() for part in tfcompat.run_replica(tf.identity, batch=batch)]
        for batch in tfcompat.batches(np.arange(15), batch_size=7, shuffle=True)
    ]
    assert [[len(part) for part in parts] for parts in shards] == [[4, 3], [4, 3], [1, 0]]
    rows = [row for parts in shards for part in parts for row in part]
    assert sorted(rows) == list(range(15)) != rows

    for data, message in [
        ((X[number::2][:16], Y[number::2][:16]), "have read different batches"),
        ((X[: 16 + 16 * number], Y[: 16 + 16 * number]), r"have \[(0, 16|16, 0)\] rows"),
    ]:
        with pytest.raises(tfcompat.InputError, match=message):
            fit(model, *data, batch_size=16)

    tfcompat.set_deterministic(1)
    with scope(None):
        dropout = layers.Dropout(0.5)
    masks = tfcompat.run_replica(lambda x: dropout(x, training=True), batch=np.ones((2, 64)))
    assert not np.array_equal(*masks)
    return rows


@has_workers
def test_two_workers_match_numpy(fresh):
    first, second = fresh(in_cluster, train, ("worker", "chief"))
    assert first == second


def resume(path, number):
    for epochs in (4, in_numpy.EPOCHS):
        model = in_keras.build("mlp", "rmsprop", None)
        results = in_keras.train(model, "mlp", epochs, checkpoint=path)
    return results


@has_workers
@main_lines
def test_portable_mode_and_a_shared_checkpoint(fresh, tmp_path):
    for results in fresh(in_cluster, functools.partial(resume, tmp_path / "run")):
        assert in_numpy.difference(results, in_numpy.stored("mlp", "rmsprop")) < 1e-4


def train_coupled(number):
    names = ("dice", "maximum", "ignored_labels", "in_batch_negatives", "two_views")
    losses = {name: coupling.LOSSES[name] for name in names}
    replicas, placement = (0, {}) if number is None else (None, {"sync_batch_norm": True})
    results = []
    for build, y in [
        (lambda: coupling.with_heads(losses), [coupling.Y] * len(losses)),
        (lambda: coupling.network(layers.BatchNormalization()), coupling.Y),
    ]:
        model, history = coupling.trained(build, replicas, coupling.X, y, placement=placement)
        results += [*model.get_weights(), history["loss"]]
    return results


@only_on("2.15")
@has_workers
def test_two_workers_couple_rows_as_plain_fit_does(fresh):
    expected = train_coupled(None)
    for results in fresh(in_cluster, train_coupled):
        assert_close(results, expected)


def train_with_unseeded_noise(number):
    class Noisy(tf.keras.Model):
        def train_step(self, data):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(self(data[0]) ** 2)
            noisy = [
                each + np.random.rand() for each in tape.gradient(loss, self.trainable_weights)
            ]
            self.optimizer.apply_gradients(zip(noisy, self.trainable_weights))
            return {"loss": loss}

    model = softmax_regression(None, cls=Noisy)
    fit(model, X[:32], Y[:32])
    return [each.tolist() for each in model.get_weights()]


@only_on("2.8")
@has_workers
def test_workers_that_draw_other_numbers_keep_equal_weights(fresh):
    first, second = fresh(in_cluster, train_with_unseeded_noise)
    assert first == second != [each.tolist() for each in START]


def train_cases(number):
    results = []
    for case in (cases.sequential, cases.embedding, cases.summed_loss):
        with scope(None if number is not None else 1):
            model, data = case()
        history = fit(randomise(model), batch_size=17, **data).history  # 17, 17, 17 and 1.
        results.append([*model.get_weights(), *(history[name] for name in sorted(history))])
    return results


@has_workers
@main_lines_and("2.2", "2.4", "2.15")
def test_two_workers_match_one_process(fresh):
    expected = train_cases(None)
    for results in fresh(in_cluster, train_cases):
        for actual, wanted in zip(results, expected):
            assert_close(actual, wanted)


def run_the_example(number):
    return classifier.main([])


@has_workers
@main_lines
def test_the_example_runs_unchanged(fresh):
    first, second = fresh(in_cluster, run_the_example)
    assert first == second >= 0.97


@pytest.mark.parametrize(
    "text", [" ", "{}", config({"worker": TWO[:1]}), config({"worker": TWO}, job="evaluator")]
)
def test_a_process_that_works_alone(monkeypatch, text):
    monkeypatch.setenv("TF_CONFIG", text)
    assert tfcompat.get_strategy() is tfcompat.get_strategy("cpu")


@pytest.mark.parametrize(
    ("job", "cause"), [("evaluator", "evaluator"), ("ps", "parameter servers")]
)
def test_only_workers_train_and_write(monkeypatch, tmp_path, job, cause):
    model, path = softmax_regression(), tmp_path / "shared"
    tfcompat.save_checkpoint(model, path)
    saved = path.read_bytes()
    monkeypatch.setenv("TF_CONFIG", config({"worker": TWO[:1], job: TWO[1:]}, job=job))
    with pytest.raises(tfcompat.UnsupportedError, match=cause):
        fit(model, X, Y, checkpoint=path)
    with pytest.raises(tfcompat.UnsupportedError, match=cause):
        tfcompat.save_checkpoint(randomise(model), path)
    assert path.read_bytes() == saved
    tfcompat.load_checkpoint(model, path)
    assert_close(tfcompat.evaluate_dataset(model, X, Y), reference.scores(START, X, Y))


def train_on_two_devices_each(number):
    with two_devices_on_this_worker():
        model = softmax_regression(None)
    fit(model, X, Y, batch_size=16)
    expected = reference.sgd_epoch(START, X, Y, 16, RATE)
    assert_close(model.get_weights(), expected)
    # Only the first device's copy of these results is read.
    shards = tfcompat.run_replica(tf.identity, batch=np.arange(6, dtype="int32"))
    return [np.asarray(shard).tolist() for shard in shards]


@only_on("1.15", "2.8")
@has_workers
@pytest.mark.skipif(has.tensorflow.startswith("2.0."), reason="its workers have one CPU device")
def test_several_devices_on_each_worker(fresh):
    assert fresh(in_cluster, train_on_two_devices_each) == [[[0, 1], [2, 3], [4], [5]]] * 2


def join_too_late():
    tf.constant(1.0) + 1
    os.environ["TF_CONFIG"] = config({"worker": TWO})
    with pytest.raises(tfcompat.TfCompatError) as caught:
        tfcompat.get_strategy()
    assert tfcompat.get_strategy("cpu").num_replicas_in_sync == 1
    return str(caught.value)


@pytest.mark.skipif(has.sessions and has.keras_knows_strategies, reason="it is never too late")
def test_workers_that_cannot_be_joined_are_not_ignored(fresh):
    assert ("1.13 has no" if has.sessions else "comes too late") in fresh(join_too_late)
