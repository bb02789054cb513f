"""What ``compare`` records on this release, and that recording changes nothing."""

import json

import numpy as np
import tensorflow as tf

import tfcompat
from tests.support.keras import layers
from tfcompat._platform.tf import has
from tfcompat._tools.compare.recorder import digests
from tfcompat._tools.compare.recorder.recording import Recorder
from tfcompat._tools.compare.recorder.training import Training

X = np.random.RandomState(0).normal(size=(70, 3))
Y = np.random.RandomState(1).normal(size=(70, 1)).astype("float32")
KERNEL, RATE, ROWS = np.array([[0.5], [-1.0], [0.25]], "float32"), 0.05, 4


def linear():
    model = tf.keras.Sequential([layers.Dense(1, use_bias=False, input_shape=(3,), name="line")])
    model.set_weights([KERNEL])
    model.compile(tf.keras.optimizers.SGD(RATE), "mse")
    return model


def step_of(model):
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tfcompat.average_loss(tf.square(model(x, training=True) - y))
        weights = model.trainable_weights
        model.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return {"loss": loss}

    return step


def train(model, how, epochs=2, **options):
    if how == "run_replica":
        step = step_of(model)
        for _ in range(epochs):
            for batch in tfcompat.batches(X, Y, batch_size=ROWS, **options):
                tfcompat.run_replica(step, batch=batch, reduce="sum")
        return None
    fit = model.fit if how == "model.fit" else lambda *a, **k: tfcompat.fit_dataset(model, *a, **k)
    return fit(X, Y, batch_size=ROWS, epochs=epochs, verbose=0, **options).history


def record_each_way():
    recorder = Recorder(portable=False)
    strategy = tfcompat.get_strategy("cpu", replicas=2)
    for how in ("model.fit", "fit_dataset"):
        train(linear(), how, shuffle=False)
    for how in ("fit_dataset", "run_replica"):
        with tfcompat.strategy_scope(strategy):
            train(linear(), how, shuffle=False)
    tf.keras.backend.clear_session()
    return json.loads(json.dumps(recorder.finish(), allow_nan=False))


def test_each_way_of_training_is_recorded_as_numpy_computes_it(fresh):
    kernel, losses, data = KERNEL.astype("float64"), [], []
    for start in 2 * list(range(0, len(X), ROWS)):
        x, y = X[start : start + ROWS], Y[start : start + ROWS]
        losses.append(np.mean((x @ kernel - y) ** 2))
        data.append(digests.of_batch([x, y]))
        kernel = kernel - RATE * 2 * x.T @ (x @ kernel - y) / len(x)

    trainings = fresh(record_each_way)["trainings"]
    ways = [training["through"] for training in trainings]
    assert ways == ["model.fit", "fit_dataset", "fit_dataset", "run_replica"]
    for training in trainings:
        (initial,), (final,) = training["initial"].values(), training["final"].values()
        assert list(training["initial"]) == ["layers/0/0"]  # Baselines pair weights by this path.
        assert (initial["name"], initial["values"]) == ("line/kernel", KERNEL.ravel().tolist())
        np.testing.assert_allclose(final["values"], kernel.ravel(), rtol=1e-4)
        steps = training["steps"]
        np.testing.assert_allclose([s["values"]["loss"][0] for s in steps], losses, atol=2e-5)
        np.testing.assert_allclose([s["data"] for s in steps], data, atol=1e-4)
        assert training["settings"]["optimizer/learning_rate"] == "0.05"
        assert training["settings"]["layers/0/kernel_initializer"] == "glorot_uniform"
        assert training["seconds"] > 0 and not training["not_finite"]


def random_models(recorded):
    recorder = Recorder(portable=False) if recorded else None
    tfcompat.set_deterministic(3, threads=1)
    results = []
    for how in ("model.fit", "fit_dataset", "run_replica", "model.fit"):
        shape = {"input_shape": (3,)} if len(results) < 3 else {}  # The last is built by its fit.
        model = tf.keras.Sequential(
            [layers.Dense(9, **shape), layers.Dropout(0.5), layers.Dense(1)]
        )
        model.compile("adam", "mse", metrics=["acc"])
        history = train(model, how, epochs=1, shuffle=True)
        results.append((history, [weight.tolist() for weight in model.get_weights()]))
    return results, np.random.rand(), recorder and recorder.finish()["trainings"]


def test_recording_changes_no_bit(fresh):
    *recorded, trainings = fresh(random_models, True)
    assert recorded == list(fresh(random_models, False)[:2])
    assert sorted(trainings[0]["history"]) == ["accuracy", "loss"]
    for training in trainings:
        assert [w["largest"] == 0 for w in training["initial"].values()] == [False, True] * 2
        assert all(weight["largest"] for weight in training["final"].values())


class OwnStep(tf.keras.Sequential):
    def train_step(self, data):
        logs = super().train_step(data)
        return {"gain": 2 * logs["loss"], "rows": tf.cast(tf.shape(data[0])[0], "float32")}


def other_calls():
    recorder = Recorder(portable=False)
    model = linear()
    seen = []
    counter = tf.keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: seen.append(epoch))
    batches = ((X[:ROWS].astype("float32"), Y[:ROWS]) for _ in range(1000))
    fit = model.fit if has.train_step else model.fit_generator
    fit(batches, steps_per_epoch=3, verbose=0, callbacks=[counter])
    model.compile(tf.keras.optimizers.SGD(1e30), "mse")
    model.fit(X, Y, ROWS, 1, 0, validation_data=(X, Y))
    if has.train_step:
        own = OwnStep([layers.Dense(1)])
        own.compile("sgd", "mse")
        own.fit(tf.data.Dataset.from_tensor_slices((X, Y)).batch(50), verbose=0)
    return seen, json.loads(json.dumps(recorder.finish()["trainings"], allow_nan=False))


def test_generators_later_calls_own_steps_and_nan(fresh):
    seen, (training, *own) = fresh(other_calls)
    assert seen == [0] and training["count"] == 3 + 18
    assert training["settings"]["optimizer/learning_rate (from step 4)"] == "1e+30"
    assert training["not_finite"] == "loss at step 5"
    for each in own:
        assert [step["values"]["rows"][0] for step in each["steps"]] == [50, 20]


def test_a_long_run_is_thinned_out_but_its_nan_is_seen():
    training = Training("step", "run_replica", [])
    for step in range(1, 32_001):
        training.step({"loss": np.nan if step == 31_000 else 1.0}, lambda: None)
    kept = [step["step"] for step in training.record["steps"]]
    assert kept[:2000] == list(range(1, 2001)) and len(kept) == 6000 and 31_000 not in kept
    assert training.record["not_finite"] == "loss at step 31000"
