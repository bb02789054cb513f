"""``run_replica``: what a step gets, what it returns, and how it trains."""

import functools

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import (
    RATE,
    assert_close,
    assert_replicas_agree,
    layers,
    randomise,
    scope,
    softmax_regression,
)
from tests.support.sums import both_sums
from tfcompat import average_loss, read_metric, run_replica
from tfcompat._platform.tf import has

pytestmark = both_sums


def descend(optimizer, tape, loss, model):
    variables = model.trainable_variables
    return optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))


@pytest.mark.parametrize("rows", [20, 4])
def test_reductions(replicas, rows):
    x = np.arange(rows * 2.0).reshape(rows, 2)

    def step(x, factor, offset):
        return {"rows": x * factor + offset, "both": (tf.reduce_mean(x), None)}

    def run(step, how):
        return run_replica(step, (2.0,), {"offset": np.ones(2)}, batch=x, reduce=how)

    with scope(replicas):
        each = run(step, None)
        assert type(each) is tuple and len(each) == replicas and each[0]["both"][1] is None
        assert_close(np.concatenate([np.asarray(one["rows"]) for one in each]), x * 2 + 1)
        assert_close(np.asarray(run(step, "concat")["rows"]), x * 2 + 1)
        assert_close([float(run(lambda *a, **k: step(*a, **k)["both"], "mean")[0])], [x.mean()])
        assert float(run(lambda x, *_, **__: tf.reduce_sum(x), "sum")) == x.sum()


def test_every_replica_runs_and_gets_the_arguments():
    def step(value, name, flag):
        assert name == "static" and flag is True
        return value + tf.cast(
            tf.distribute.get_replica_context().replica_id_in_sync_group, "float32"
        )

    with scope(8):
        assert [float(one) for one in run_replica(step, (0.5, "static", True))] == [
            index + 0.5 for index in range(8)
        ]
        assert float(run_replica(step, (tf.constant(1.0), "static", True), reduce="mean")) == 4.5
        assert float(run_replica(lambda: 2, reduce="sum")) == 16


@pytest.mark.skipif(
    not hasattr(tf.distribute.MirroredStrategy, "experimental_distribute_dataset") or has.sessions,
    reason="this release cannot iterate a distributed dataset in Python",
)
def test_distributed_values_pass_through():
    with scope(4) as strategy:
        dataset = tf.data.Dataset.range(14).map(lambda i: tf.cast(i, "float32")).batch(8)
        means = [
            float(run_replica(average_loss, (part,), reduce="sum"))
            for part in strategy.experimental_distribute_dataset(dataset)
        ]
    assert_close(means, [3.5, 10.5])


@pytest.mark.parametrize(
    ("replicas", "clipping"), [(8, {}), (1, {"clipnorm": 0.05}), (2, {"clipnorm": 0.05})]
)
def test_sgd_matches_numpy(replicas, clipping):
    model, weights = softmax_regression(replicas), reference.initial_weights()

    def step(x, y):
        with tf.GradientTape() as tape:
            losses = tf.keras.losses.sparse_categorical_crossentropy(y, model(x, training=True))
            loss = average_loss(losses)
        descend(optimizer, tape, loss, model)
        mean.update_state(losses)
        return loss

    with scope(replicas):
        optimizer, mean = tf.keras.optimizers.SGD(RATE, **clipping), tf.keras.metrics.Mean()
        for rows in (20,) if clipping else (20, 4):
            x, y = reference.data(rows, seed=rows)
            loss = run_replica(step, batch=(x, y), reduce="sum")
            expected = reference.scores(weights, x, y)["loss"]
            assert_close([float(loss), read_metric(mean, reset=True)], [expected, expected])
            weights = reference.sgd_step(weights, x, y, RATE, **clipping)
            assert_close(model.get_weights(), weights)
    assert read_metric(mean) == 0


def test_loss_objects_regularisers_and_metric_results_mean_the_same_everywhere():
    x, y = reference.data(7)
    with scope(3):
        inputs = tf.keras.Input((5,))
        model = tf.keras.Model(inputs, layers.Dense(1, kernel_regularizer="l2")(inputs))
        loss_object, mean = tf.keras.losses.MeanSquaredError(), tf.keras.metrics.Mean()

        def step(x, y):
            mean.update_state(y)
            return loss_object(y, model(x)), sum(model.losses), mean.result()

        results = np.array(run_replica(step, batch=(x, y[:, None] * 1.0)), dtype=float)
    kernel = model.get_weights()[0]
    assert_close([results[:, 0].sum()], [((x @ kernel - y[:, None]) ** 2).mean()])
    assert_close(results[:, 1:], [[0.01 * (kernel**2).sum(), y.mean()]] * 3)


def test_gan_steps_move_only_their_own_model():
    def network():
        x = tf.keras.Input((2,))
        # Positive weights keep every gradient well above Adam's epsilon.
        return randomise(tf.keras.Model(x, layers.Dense(2)(x)))

    def make_step(model, optimizer, sign):
        def step():
            with tf.GradientTape() as tape:
                scores = discriminator(generator(tf.random.normal([4, 2]) + 1))
                loss = average_loss(tf.nn.softplus(sign * scores))
            return descend(optimizer, tape, loss, model)

        return step

    with scope(8) as strategy:
        generator, discriminator = models = network(), network()
        steps = [make_step(m, tf.keras.optimizers.Adam(), s) for m, s in zip(models, (-1, 1))]
        for call in range(4):
            before = [model.get_weights() for model in models]
            run_replica(steps[call % 2])
            moved = [np.abs(m.get_weights()[0] - old[0]) for m, old in zip(models, before)]
            assert not moved[1 - call % 2].any() and moved[call % 2].all()
            if call < 2:
                np.testing.assert_allclose(moved[call], 0.001, rtol=0.05)
    for model in models:
        assert_replicas_agree(strategy, model)


@pytest.mark.parametrize("replicas", [1, 2])
def test_one_step_trains_every_layer_of_an_lstm_model(replicas):
    def build():
        tokens = tf.keras.Input((3,), dtype="int32")
        state = layers.LSTM(2)(layers.Dense(2)(layers.Embedding(4, 2)(tokens)))
        return tf.keras.Model(tokens, layers.Dense(1)(state))

    def step(x, y):
        with tf.GradientTape() as tape:
            losses = tf.keras.losses.mse(y, model(x, training=True))
            loss = average_loss(losses)
        descend(optimizer, tape, loss, model)
        mean.update_state(losses)

    x, y = np.arange(48, dtype="int32").reshape(16, 3) % 4, np.linspace(1, 2, 16)[:, None]
    with scope(replicas):
        model, optimizer, mean = build(), tf.keras.optimizers.SGD(1.0), tf.keras.metrics.Mean()
        before = model.get_weights()
        run_replica(step, batch=(x, y))
    expected = build()
    expected.set_weights(before)
    expected.compile(tf.keras.optimizers.SGD(1.0), "mse")
    assert_close([read_metric(mean)], [expected.train_on_batch(x, y)])
    assert_close(model.get_weights(), expected.get_weights())
    assert all((old != new).any() for old, new in zip(before, model.get_weights()))


@pytest.mark.parametrize("seed", [None, 7])
def test_dropout_masks_differ_between_replicas_and_steps(seed):
    class Outer(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.dropout = layers.Dropout(0.5, seed=seed)

        def call(self, x, training=None):
            return self.dropout(x)

    tfcompat.set_deterministic(0, ops=False)
    with scope(8):
        model, ones = Outer(), np.ones((8, 100))
        masks = [
            np.asarray(run_replica(lambda x: model(x, training=True), batch=ones, reduce="concat"))
            for _ in range(2)
        ]
    assert len({row.tobytes() for row in np.concatenate(masks)}) == 16


def test_what_the_tape_did_not_record_is_a_constant():
    def step():
        target = 3 * weight
        with tf.GradientTape() as tape:
            loss = (weight - target) ** 2
        return tape.gradient(loss, weight)

    with scope():
        weight = tf.Variable(1.0)
        assert float(run_replica(step, reduce="sum")) == -4


def test_every_update_happens_in_program_order():
    def step(limit):
        counter.assign(counter * 2)
        if limit > 1:
            counter.assign_add(100.0)
        rounds = 0.0
        for _ in tf.range(3):
            counter.assign_add(1.0)
            rounds += 1.0
        seen = counter + (rounds - 3)
        counter.assign_add(1.0)
        return seen

    with scope():
        counter = tf.keras.backend.variable(1.0)
        seen = [float(run_replica(step, (limit,), reduce="sum")) for limit in (0.0, 2.0, 0.0)]
    assert seen == [5, 115, 235]


class Continued:
    # fmt: off
    def step(self, x):
        total = tf.reduce_sum(x) + \
            1.0
        if total > 5:
            total = total * \
2.0
        return total
    # fmt: on

    def calls_it(self, x):
        return self.step(x)


@pytest.mark.parametrize("form", range(4), ids=["method", "calling_method", "partial", "lambda"])
def test_backslash_continuation_and_if_on_a_tensor(form, caplog, capfd):
    it = Continued()
    forms = [it.step, it.calls_it, functools.partial(Continued.step, it)]
    forms += [lambda x: it.step(x), lambda y: it.step(-y)]  # Two on one line.
    with scope(2):
        results = run_replica(forms[form], batch=np.array([1.0, 9.0]))
    assert [float(result) for result in results] == [2, 20]
    assert "could not" not in caplog.text + capfd.readouterr().err


class Annotated:
    def step(self, x: tf.Tensor, limit: float = 5) -> tf.Tensor:
        total: tf.Tensor = tf.reduce_sum(x)
        if total > limit:
            total = total * 2
        return total


def test_type_annotations_and_if_on_a_tensor():
    with scope(2):
        results = run_replica(Annotated().step, batch=np.array([1.0, 9.0]))
    assert [float(result) for result in results] == [1, 18]


@pytest.mark.skipif(has.sessions, reason="1.x runs graphs in sessions, not in tf.function")
@pytest.mark.parametrize("signature", [None, [(None, 5), (None,)]], ids=["static", "dynamic"])
def test_inside_and_around_the_users_tf_function(signature):
    model, weights = softmax_regression(3), reference.initial_weights()
    with scope(3) as strategy:
        optimizer = tf.keras.optimizers.SGD(RATE)

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = average_loss(tf.keras.losses.sparse_categorical_crossentropy(y, model(x)))
        descend(optimizer, tape, loss, model)
        return loss

    @tf.function(input_signature=signature and [tf.TensorSpec(shape) for shape in signature])
    def outer(x, y):
        return run_replica(step, batch=(x, y), reduce="sum", strategy=strategy)

    for rows in (7, 2):
        x, y = reference.data(rows)
        loss = outer(x.astype("float32"), y.astype("float32"))
        assert_close([float(loss)], [reference.scores(weights, x, y)["loss"]])
        weights = reference.sgd_step(weights, x, y, RATE)
        assert_close(model.get_weights(), weights)
