"""``compare`` records a script's own loops, and what it serves, as NumPy computes them."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.keras import layers
from tfcompat._platform.tf import has
from tfcompat._tools.compare.recorder.recording import Recorder

v1 = tf.compat.v1
X = np.random.RandomState(0).normal(size=(6, 2)).astype("float32")
KERNEL, RATE, STEPS = np.float32([[0.5], [-1.0]]), 0.1, 3


def by_numpy():
    kernel, losses = KERNEL.astype("float64"), []
    for _ in range(STEPS):
        losses.append(np.mean((X @ kernel) ** 2))
        kernel = kernel - RATE * 2 * X.T @ (X @ kernel) / len(X)
    return losses, kernel.ravel()


def linear():
    model = tf.keras.Sequential([layers.Dense(1, use_bias=False, input_shape=(2,), name="line")])
    model.set_weights([KERNEL])
    model.compile(tf.keras.optimizers.SGD(RATE), "mse")
    return model


def loss_and_gradients(predict, weights):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(predict(tf.constant(X)) ** 2)
    return loss, tape.gradient(loss, weights)


def with_optimizer(compile=lambda step: step):
    model = linear()

    def step():
        loss, gradients = loss_and_gradients(model, model.trainable_weights)
        model.optimizer.apply_gradients(zip(gradients, model.trainable_weights))
        return loss

    return compile(step)


def by_hand(compile=lambda step: step):
    kernel = tf.Variable(KERNEL)

    def step():
        loss, (gradient,) = loss_and_gradients(lambda x: x @ kernel, [kernel])
        kernel.assign(kernel - RATE * gradient)
        return loss

    return compile(step)


def in_a_branch(step):
    inner = tf.function(step)
    return tf.function(lambda: tf.cond(tf.reduce_sum(X) < 1e9, inner, inner))


def on_replicas():
    strategy = tfcompat.get_strategy("cpu", replicas=2)
    with tfcompat.strategy_scope(strategy):
        model = linear()

    def step(x):
        with tf.GradientTape() as tape:
            loss = tfcompat.average_loss(model(x) ** 2)
        weights = model.trainable_weights
        model.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return loss

    batch = tf.constant(X)
    return tf.function(
        lambda: tfcompat.run_replica(step, batch=batch, reduce="sum", strategy=strategy)
    )


def batch_by_batch():
    model = linear()

    def step():
        model.reset_metrics()  # Early versions of Keras 3 would return the mean so far.
        model.train_on_batch(X, np.zeros((len(X), 1), "float32"))

    return step


def in_a_session(resource, prepared=False):
    with tf.Graph().as_default():
        x, kernel = v1.placeholder("float32", (None, 2)), v1.Variable(KERNEL, use_resource=resource)
        loss = tf.reduce_mean((x @ kernel) ** 2)
        with tf.control_dependencies([loss]):
            update = v1.train.MomentumOptimizer(RATE, 0.0).minimize(loss)
        # Its initializer reads the kernel, in the run that assigns to the kernel.
        shadow = v1.Variable(kernel.initialized_value() if has.sessions else 0, trainable=False)
        session, start = v1.Session(), v1.global_variables_initializer()
    session.run(start)
    session.run(shadow)
    if prepared:
        run = session.make_callable([update, loss], [x])
        return lambda: run(X)
    return lambda: session.run([update, loss], {x: X})


LOOPS = {
    "train_on_batch": batch_by_batch,
    "a session": lambda: in_a_session(resource=False),
    "a session's callable": lambda: in_a_session(resource=True, prepared=True),
}
if not has.sessions:
    LOOPS = {
        "run_replica in a function": on_replicas,
        "eager": with_optimizer,
        "compiled": lambda: with_optimizer(tf.function),
        "eager, by hand": by_hand,
        "compiled, by hand": lambda: by_hand(tf.function),
        "in a branch": lambda: by_hand(in_a_branch),
        **LOOPS,
    }


def finished(recorder):
    return json.loads(json.dumps(recorder.finish(), allow_nan=False))


def record_each_loop():
    recorder = Recorder(portable=False)
    for make in LOOPS.values():
        step = make()
        for _ in range(STEPS):
            step()
    return finished(recorder)


def test_each_loop_is_recorded_as_numpy_computes_it(fresh):
    record, (losses, kernel) = fresh(record_each_loop), by_numpy()
    assert len(record["trainings"]) == len(LOOPS) and record["served"] == []
    for name, training in zip(LOOPS, record["trainings"]):
        (initial,), (final,) = training["initial"].values(), training["final"].values()
        assert initial["values"] == KERNEL.ravel().tolist(), name
        assert final["values"] == pytest.approx(kernel, rel=1e-5), name
        seen = [value for step in training["steps"] for value, _ in step["values"].values()]
        assert seen == pytest.approx(losses, rel=1e-5), name
        assert training["replicas"] == 1 + ("run_replica" in name)


def noisy_loops(recorded):
    recorder = Recorder(portable=False) if recorded else None
    tfcompat.set_deterministic(3, threads=1)
    results = []
    for _ in range(2):  # An op of the recorder's would move the seeds of the second.
        hidden = [layers.Dense(5, input_shape=(2,)), layers.BatchNormalization()]
        model = tf.keras.Sequential([*hidden, layers.Dropout(0.5), layers.Dense(1)])
        model.compile("adam", "mse")
        results += [float(model.train_on_batch(X, X[:, :1])) for _ in range(2)]
        if not has.sessions:
            weights = model.trainable_weights
            _, gradients = loss_and_gradients(lambda x, m=model: m(x, training=True), weights)
            model.optimizer.apply_gradients(zip(gradients, weights))
        results += model.predict(X, verbose=0).tolist()
    return results, recorder and finished(recorder)


def test_recording_changes_no_bit_and_takes_in_the_moving_statistics(fresh):
    results, record = fresh(noisy_loops, True)
    assert results == fresh(noisy_loops, False)[0]
    assert [len(each["final"]) for each in record["trainings"]] == [8] * (2 if has.sessions else 4)


def serve(folder):
    recorder, model = Recorder(portable=False), linear()
    zeros = np.zeros((len(X), 1), "float32")
    model.predict(X, verbose=0)
    tfcompat.predict_dataset(model, X)
    model.evaluate(X, zeros, verbose=0)
    tfcompat.evaluate_dataset(model, X, zeros)
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder("float32", (None, 2))
        y = x @ v1.Variable(KERNEL)
        session.run(v1.global_variables_initializer())
        session.run(y, {x: X})
        v1.saved_model.simple_save(session, folder, {"rows": x}, {"scores": y})
    if not has.sessions:
        model(tf.constant(X))
        tf.function(model)(tf.constant(X))
    return finished(recorder)


def test_what_is_served_is_recorded(fresh, tmp_path):
    record = fresh(serve, str(tmp_path / "served"))
    assert record["calls"] == {"predict": 2, "evaluate": 2, "call": 1 if has.sessions else 3}
    for entry in record["served"]:
        expected = [by_numpy()[0][0]] if entry["kind"] == "evaluate" else (X @ KERNEL).ravel()
        assert entry["results"][0]["values"] == pytest.approx(expected, rel=1e-5)
    (exported,) = record["exported"]
    assert exported["signatures"] == {
        "serving_default": {
            "inputs": {"rows": "float32 [None, 2]"},
            "outputs": {"scores": "float32 [None, 1]"},
        }
    }
