"""Training under the real ``TPUStrategy``, or the real ``keras_to_tpu_model``.

With ``TFCOMPAT_TEST_TPU=1``, these tests run on this machine's own TPU.
"""

import logging
import os
import pathlib
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import cases, keras, reference
from tests.support.keras import RATE, fit, layers, randomise, scope, softmax_regression
from tests.support.marks import outside_ci, tpu_lines
from tests.support.portable import in_keras, in_numpy
from tests.support.tpu.shared import REAL, TOLERANCE, on_tpu
from tfcompat._platform.tf import has

pytestmark = tpu_lines

CONVERTS = not has.keras_knows_strategies
with_replicas = pytest.mark.skipif(CONVERTS, reason="1.13 has no replicas on a TPU")
callbacks = tf.keras.callbacks
START = reference.initial_weights()
X, Y = reference.data(48)


def assert_close(actual, expected):
    keras.assert_close(actual, expected, TOLERANCE)


def cores():
    return tfcompat.connect_tpu().num_replicas


@on_tpu
def test_training_evaluation_and_prediction_match_numpy():
    model = softmax_regression(None, momentum=0.5)
    x, y = reference.data(43, seed=5)  # Batches of 32 and 11, and 11 divides among no cores.
    history = fit(model, X, Y, epochs=2, validation_data=(x, y))
    batches = [(X[:32], Y[:32]), (X[32:], Y[32:])] * 2  # Two shapes, and one optimizer.
    expected = reference.momentum_epochs(START, batches, RATE, 0.5)
    assert_close(model.get_weights(), expected)
    scores = reference.scores(expected, x, y)
    assert_close({name: history.history[f"val_{name}"][-1] for name in scores}, scores)
    assert_close(tfcompat.evaluate_dataset(model, x, y), scores)
    assert_close(tfcompat.predict_dataset(model, x), reference.probabilities(expected, x))
    assert_close(
        tfcompat.evaluate_dataset(model, x[:1], y[:1]), reference.scores(expected, x[:1], y[:1])
    )


@on_tpu
def test_clipping_a_regulariser_and_the_history():
    model = softmax_regression(None, l2=0.1, clipnorm=0.05)
    history = fit(model, X[:32], Y[:32].astype("uint8")).history
    expected = reference.sgd_step(START, X[:32], Y[:32], RATE, l2=0.1, clipnorm=0.05)
    assert_close(model.get_weights(), expected)
    assert_close(
        {k: v[0] for k, v in history.items()}, reference.scores(START, X[:32], Y[:32], 0.1)
    )


@on_tpu
def test_several_steps_per_call_and_rows_that_do_not_divide():
    from tfcompat._training.feeders import Feeder

    x, y = reference.data(8 * 30 + 7)
    model = softmax_regression(None)
    runs = mock.patch.object(Feeder, "run", autospec=True, side_effect=Feeder.run)
    long_groups = mock.patch("tfcompat._training.feeders.host.GROUP_SECONDS", 1e3)
    with runs as run, long_groups, warnings() as warn:
        fit(model, x, y, batch_size=8)
    assert_close(model.get_weights(), reference.sgd_epoch(START, x, y, 8, RATE))
    assert CONVERTS or [len(call[0][1]) for call in run.call_args_list] == [1, 29, 1]
    assert not warn.called

    model.set_weights(START)
    with warnings() as warn:
        fit(model, x[:8], y[:8], batch_size=7)
    assert_close(model.get_weights(), reference.sgd_epoch(START, x[:8], y[:8], 7, RATE))
    said = [f"multiple of {cores()}" in call[0][0] for call in warn.call_args_list]
    assert said == [True] * (cores() > 1)


def warnings():
    return mock.patch.object(logging.getLogger("tfcompat"), "warning")


def supervised_contrastive(labels, p):
    """The labels' low and high words both count."""
    classes = (2 * tf.cast(labels, tf.int64) - 1) * (2**40 + 3)
    same = tf.cast(tf.equal(classes, tf.transpose(classes)), tf.float32)
    scores = tf.nn.log_softmax(tf.matmul(p, p, transpose_b=True))
    total = tf.cast(tf.reduce_sum(classes) // (2**40 + 3), tf.float32)
    return -tf.reduce_mean((same - tf.eye(tf.shape(p)[0])) * scores) * (1 + 0.01 * total)


def contrasting():
    model = tf.keras.Sequential([layers.Dense(3, input_shape=(5,))])
    model.compile(tf.keras.optimizers.SGD(RATE), supervised_contrastive)
    return model


@with_replicas
def test_a_contrastive_loss_with_integer_labels_stays_split():
    model = contrasting()
    model.set_weights(START)
    model.fit(X[:14], Y[:14, None], batch_size=8, shuffle=False, verbose=0)
    contrasts_to(weights=model.get_weights())


@on_tpu
def contrasts_to(weights):
    with scope(None):
        model = contrasting()
    model.set_weights(START)
    with warnings() as warn:
        fit(model, X[:14], Y[:14, None], batch_size=8)
    assert_close(model.get_weights(), weights)
    assert not warn.called


def frozen_submodel():
    inner = tf.keras.Sequential([layers.Dense(4, input_shape=(5,)), layers.Dense(4, "tanh")])
    inner.trainable = False
    x = tf.keras.Input((5,))
    model = tf.keras.Model(x, layers.Dense(1)(inner(layers.Dense(5)(x))))
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    return model, {"x": cases.X, "y": cases.X[:, :1]}


def first_rows(data):
    """In batches of 24 or 32, the last one divides among no cores."""

    def cut(value):
        return [part[:47] for part in value] if isinstance(value, list) else value[:47]

    ignored = ("class_weight", "sample_weight") if CONVERTS else ("class_weight",)
    return {name: cut(value) for name, value in data.items() if name not in ignored}


@pytest.mark.parametrize(
    "case",
    [
        cases.sequential,
        pytest.param(cases.several_inputs_and_outputs, marks=outside_ci),
        pytest.param(cases.summed_loss, marks=outside_ci),
        cases.embedding,
        pytest.param(cases.subclassed, marks=with_replicas),
    ],
)
def test_same_as_keras_on_the_cpu(case):
    model, data = case()
    start = None if case is cases.subclassed else randomise(model).get_weights()
    history = model.fit(batch_size=24, epochs=2, shuffle=False, verbose=0, **first_rows(data))
    trains_to(case=case, start=start, weights=model.get_weights(), losses=history.history["loss"])


@on_tpu
def trains_to(case, start, weights, losses):
    with scope(None):
        model, data = case()
    if start:
        model.set_weights(start)
    history = fit(model, batch_size=24, epochs=2, **first_rows(data))
    assert_close(model.get_weights(), weights)
    assert_close(history.history["loss"], losses)


@on_tpu
def test_a_last_batch_of_one_cores_share_counts_once_in_a_summed_loss():
    rows = (cores() + 1) * 3  # Each core gets three rows of both batches.
    x = np.random.RandomState(0).rand(rows, 1).astype("float32")
    with scope(None):
        dense = layers.Dense(1, use_bias=False, kernel_initializer="zeros", input_shape=(1,))
        model = tf.keras.Sequential([dense])
        model.compile(
            tf.keras.optimizers.SGD(0.01), tf.keras.losses.MeanSquaredError(reduction="sum")
        )
    fit(model, x, x, batch_size=rows - 3)
    weight = 0
    for batch in (x[:-3], x[-3:]):
        weight -= 0.01 * 2 * (weight - 1) * (batch**2).sum()
    assert_close(model.get_weights(), [[[weight]]])


@on_tpu
def test_a_frozen_submodel_stays_as_it_is():
    with scope(None):
        model, data = frozen_submodel()
    before = [layer.get_weights() for layer in model.layers[1:]]
    fit(model, **first_rows(data))
    after = [layer.get_weights() for layer in model.layers[1:]]
    assert [np.array_equal(a[0], b[0]) for a, b in zip(before, after)] == [False, True, False]


@on_tpu
def test_batch_norm_keeps_the_mean_of_the_cores_and_noise_is_drawn():
    with scope(None):
        x = tf.keras.Input((5,))
        silent = layers.subtract([x, x])
        plain, noisy = (layers.BatchNormalization(momentum=0.5) for _ in range(2))
        model = tf.keras.Model(x, layers.add([plain(x), noisy(layers.GaussianNoise(0.9)(silent))]))
        model.compile("sgd", "mse")
    fit(model, X, X, batch_size=48)
    assert_close(plain.get_weights()[2], X.mean(axis=0) / 2)
    assert noisy.get_weights()[3].min() > 0.6  # Without noise, it falls from 1 to 0.5.


@on_tpu
def test_callbacks_steer_the_training_and_an_interrupt_keeps_its_work():
    model, seen = softmax_regression(None), []
    schedule = callbacks.LearningRateScheduler(lambda epoch: [0.3, 0.1, 0.2][epoch])
    watch = callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(model.get_weights()))

    def batches():
        yield from [(X[:16], Y[:16])] * 5
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(model, batches(), steps_per_epoch=2, epochs=3, callbacks=[schedule, watch])
    expected = [START]
    for rate in (0.3, 0.3, 0.1, 0.1, 0.2):
        expected.append(reference.sgd_step(expected[-1], X[:16], Y[:16], rate))
    assert_close(seen[0] + seen[1] + model.get_weights(), expected[2] + expected[4] + expected[5])

    model.set_weights(START)  # What the caller sets between calls reaches the TPU.
    assert_close(tfcompat.predict_dataset(model, X[:16]), reference.probabilities(START, X[:16]))


class Rows(tf.keras.utils.Sequence):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return X[16 * index :][:16], Y[16 * index :][:16]


def python_dataset():
    shapes = (tf.TensorShape([5]), tf.TensorShape([]))
    return tf.data.Dataset.from_generator(lambda: zip(X, Y), (tf.float32, tf.int32), shapes).batch(
        16
    )


def local_file():
    np.savetxt("rows.csv", np.column_stack([X, Y]), delimiter=",")

    def parse(line):
        columns = tf.io.decode_csv(line, [[0.0]] * 6)
        return tf.stack(columns[:5]), columns[5]

    return tf.data.TextLineDataset("rows.csv").map(parse).batch(16)


def tensors():
    return tf.data.Dataset.from_tensor_slices((X, Y)).batch(16)


@on_tpu
def test_inputs_that_the_host_cannot_read_itself(tmp_path):
    os.chdir(tmp_path)  # The host has another working directory.
    model = softmax_regression(None)
    expected = reference.sgd_epoch(START, np.tile(X, (2, 1)), np.tile(Y, 2), 16, RATE)
    for make in (
        Rows,
        lambda: lambda: (Rows()[at] for at in range(3)),
        python_dataset,
        local_file,
        tensors,
    ):
        model.set_weights(START)
        if make is python_dataset and not has.copies_python_datasets:
            with pytest.raises(tfcompat.UnsupportedError, match="/job:localhost"):
                fit(model, make())
            with tf.device("/job:localhost"):
                data = make()
        else:
            data = make()
        fit(model, data, epochs=2)
        assert_close(model.get_weights(), expected)


@on_tpu
def test_checkpoints_and_logs_are_written_on_this_machine(tmp_path):
    os.chdir(tmp_path)
    model = softmax_regression(None)
    paths = ["a.weights.h5"] + ([] if has.keras3 or has.sessions else ["b/ckpt"])
    savers = [callbacks.ModelCheckpoint(path, save_weights_only=True) for path in paths]
    quiet = {"profile_batch": 0} if has.config_api else {}
    fit(model, X, Y, batch_size=16, callbacks=[*savers, callbacks.TensorBoard("logs", **quiet)])
    for path in paths:
        model.set_weights(START)
        with scope(None):
            model.load_weights(path)
        assert_close(model.get_weights(), reference.sgd_epoch(START, X, Y, 16, RATE))
    assert len(list(pathlib.Path().glob("b/ckpt.index"))) == len(paths) - 1
    assert any(b"epoch_loss" in file.read_bytes() for file in pathlib.Path().rglob("events.out*"))
    if has.sessions and not REAL:
        with pytest.raises(tfcompat.UnsupportedError, match="its own disk"):
            fit(model, X, Y, callbacks=[callbacks.ModelCheckpoint("c", save_weights_only=True)])


@on_tpu
def test_integers_are_not_rounded_and_strings_are_refused():
    with scope(None):
        x = tf.keras.Input((1,))
        model = tf.keras.Model(x, layers.Dense(1, kernel_initializer="ones")(x))
    fine = np.full((8, 1), 2**24)
    assert_close(tfcompat.predict_dataset(model, fine), fine)
    with pytest.raises(tfcompat.InputError, match="16777217 would be rounded"):
        tfcompat.predict_dataset(model, fine + 1)
    with pytest.raises(tfcompat.InputError, match="string"):
        tfcompat.predict_dataset(model, np.full((8, 1), "a"))


@with_replicas
@on_tpu
def test_a_custom_loop():
    with scope(None) as strategy:
        model, mean = softmax_regression(None), tf.keras.metrics.Mean()

    def step(x, y, factor):
        with tf.GradientTape() as tape:
            losses = tf.keras.losses.sparse_categorical_crossentropy(y, model(x, training=True))
            loss = factor * tfcompat.average_loss(losses)
        variables = model.trainable_variables
        model.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        mean.update_state(losses)

    for batch in tfcompat.batches(X, Y, batch_size=16):
        tfcompat.run_replica(step, (0.5,), batch=batch, strategy=strategy)
    assert_close(model.get_weights(), reference.sgd_epoch(START, X, Y, 16, RATE / 2))
    steps = [reference.sgd_epoch(START, X[:n], Y[:n], 16, RATE / 2) for n in (0, 16, 32)]
    losses = [reference.scores(w, *Rows()[i])["loss"] for i, w in enumerate(steps)]
    assert_close([tfcompat.read_metric(mean)], [np.mean(losses)])


@with_replicas
@on_tpu
def test_run_replica_keeps_dtypes_and_order():
    pixels, big = np.arange(240, 256, dtype="uint8"), np.arange(16) + 2**40

    def step(pixels, big, half):
        assert (pixels.dtype, big.dtype, half.dtype) == (tf.uint8, tf.int64, tf.float16)
        return pixels, big + 1, tf.size(big)

    with scope(None):
        results = tfcompat.run_replica(step, (np.float16(1),), batch=(pixels, big), reduce="concat")
        assert np.asarray(results[0]).dtype == np.uint8
        expected = [pixels.tolist(), (big + 1).tolist(), [16 // cores()] * cores()]
        assert [np.asarray(each).tolist() for each in results] == expected
        odd = np.arange(cores() + 1.0)
        assert_close(np.asarray(tfcompat.run_replica(tf.identity, batch=odd, reduce="concat")), odd)


@pytest.mark.skipif(has.sessions, reason="1.x has no tf.function")
@on_tpu
def test_run_replica_inside_a_function():
    @tf.function
    def total(x):
        return tfcompat.run_replica(tf.reduce_sum, batch=x, reduce="sum", strategy=strategy)

    strategy = tfcompat.get_strategy()
    assert float(total(tf.range(16.0))) == 120


class OwnStep(tf.keras.Model):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.keras.losses.sparse_categorical_crossentropy(y, self(x)))
        variables = self.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return {"loss": loss}


@with_replicas
@on_tpu
def test_a_train_step_of_the_users():
    model = softmax_regression(None, cls=OwnStep)
    fit(model, X, Y, batch_size=16)
    assert_close(model.get_weights(), reference.sgd_epoch(START, X, Y, 16, RATE))


@pytest.mark.skipif(not CONVERTS, reason="only 1.13 converts models")
@on_tpu
def test_conversion_happens_once_and_says_what_it_cannot_do():
    convert = tf.contrib.tpu.keras_to_tpu_model
    model, other = softmax_regression(None), softmax_regression(None)
    with scope(None):
        other.compile(tf.train.GradientDescentOptimizer(RATE), cases.SPARSE)
    with mock.patch.object(tf.contrib.tpu, "keras_to_tpu_model", side_effect=convert) as calls:
        for each in (model, other, model, other):
            fit(each, X, Y, batch_size=48, validation_data=(X, Y))
    assert calls.call_count == 2 and not isinstance(tf.keras.backend.learning_phase(), int)
    expected = reference.momentum_epochs(START, [(X, Y)] * 2, RATE, 0)
    assert_close(model.get_weights() + other.get_weights(), expected * 2)

    with scope(None):
        refused = {
            "sample_weight": cases.sequential(),
            "subclassed": cases.subclassed(),
            "masked loss": cases.masked_lstm(),
            "train_step of its own": (softmax_regression(None, cls=OwnStep), {"x": X, "y": Y}),
        }
        for cause, (model, data) in refused.items():
            with pytest.raises(tfcompat.UnsupportedError, match=cause):
                fit(model, **data)
        with pytest.raises(tfcompat.UnsupportedError, match="Use fit_dataset"):
            tfcompat.run_replica(print)


@on_tpu
def test_our_layers_draw_anew_for_each_core_and_step():
    from tfcompat.layers import RandomFlip

    with scope(None):
        x = tf.keras.Input((1, 2, 1))
        flat = layers.Flatten()(RandomFlip("horizontal", seed=1)(x))
        model = tf.keras.Model(x, layers.Dense(1, kernel_initializer="ones")(flat))
        model.compile(tf.keras.optimizers.SGD(0.0), "mae")
    model.set_weights([np.array([[1.0], [0.0]]), np.zeros(1)])
    images = np.tile([[[[0.0], [1.0]]]], (8, 1, 1, 1))
    flipped = np.round(8 * np.array(fit(model, images, np.zeros(8), epochs=12).history["loss"]))
    # Cores that drew alike would flip a multiple of their number.
    assert len(set(flipped)) > 1 and any(flipped % 2) and 30 < flipped.sum() < 66
    assert tfcompat.evaluate_dataset(model, images, np.zeros(8))["loss"] == 0


@pytest.mark.skipif(not (REAL or has.cpu_bfloat16), reason="the CPU must stand in, in bfloat16")
@on_tpu
def test_mixed_precision():
    tfcompat.get_strategy()
    try:
        assert tfcompat.set_precision("mixed") == "bfloat16"
        model = softmax_regression(None)
        fit(model, X, Y, batch_size=48)
    finally:
        tfcompat.set_precision("float32")
    keras.assert_close(model.get_weights(), reference.sgd_step(START, X, Y, RATE), 3e-2)


@pytest.mark.skipif(not has.keras_knows_strategies, reason="1.13's conversion refuses both")
@on_tpu
def test_portable_mode_and_checkpoints(tmp_path):
    try:
        for epochs in (4, in_numpy.EPOCHS):
            model = in_keras.build("mlp", "adam", None)
            results = in_keras.train(model, "mlp", epochs, checkpoint=tmp_path / "run")
    finally:
        tfcompat.set_deterministic(0, ops=False)
    assert in_numpy.difference(results, in_numpy.stored("mlp", "adam")) < (1e-1 if REAL else 1e-4)


@with_replicas
@on_tpu
def test_each_core_draws_from_the_seed():
    def step():
        noise = tf.random.uniform([16])
        kinds.update(op.type for op in noise.graph.get_operations() if "Random" in op.type)
        return noise

    kinds, runs = set(), []
    for seed in (1, 1, 2):
        tfcompat.set_deterministic(seed, ops=False)
        with scope(None):
            runs.append([np.asarray(tfcompat.run_replica(step)) for _ in range(2)])
    assert kinds and all(kind.startswith("Stateless") for kind in kinds)
    assert np.array_equal(runs[0], runs[1])
    assert len(np.unique(np.reshape(runs[1:], (-1, 16)), axis=0)) == 4 * cores()
