"""A step makes the update of one device, whether it is written for one device or for replicas."""

import pickle
import types

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.coupling import LOSSES, RATE, X, Y, differing_layers, trained, with_fixed_weights
from tests.support.keras import FEW, assert_close, assert_replicas_agree, layers, scope
from tests.support.logs import warnings_in
from tests.support.marks import later_lines, main_lines, newest_line
from tfcompat import average_loss, run_replica
from tfcompat._platform.tf import has

ROWS = 8
KERNEL = np.random.RandomState(5).randn(3, 2).astype("float32")


def errors_and_gradient(rows=ROWS):
    """By NumPy: each row's squared error, and the gradient of their mean."""
    residuals = X[:rows] @ KERNEL - Y[:rows]
    return (residuals**2).sum(1), 2 * X[:rows].T @ residuals / rows


def kernels(count, replicas):
    with scope(replicas) as strategy:
        made = [layers.Dense(2, use_bias=False) for _ in range(count)]
        for layer in made:
            layer.build((None, 3))
            layer.set_weights([KERNEL])
        return strategy, made, tf.keras.optimizers.SGD(1.0)


def step_of(losses, made, optimizer):
    """Each loss trains a layer of its own. It gets each row's error, and the layer's kernel."""

    def step(x, y):
        with tf.GradientTape() as tape:
            values = [
                loss(tf.reduce_sum((layer(x) - y) ** 2, 1), layer.kernel)
                for loss, layer in zip(losses, made)
            ]
            total = sum(values)
        weights = [layer.kernel for layer in made]
        optimizer.apply_gradients(zip(tape.gradient(total, weights), weights))
        return values

    return step


def gradients_by(losses, replicas=FEW, rows=ROWS, **options):
    strategy, made, optimizer = kernels(len(losses), replicas)
    step = step_of(losses, made, optimizer)
    results = run_replica(step, batch=(X[:rows], Y[:rows]), strategy=strategy, **options)
    return [KERNEL - layer.get_weights()[0] for layer in made], results


def size(tensor):
    return tf.cast(tf.shape(tensor)[0], tf.float32)


def in_a_loop(each, _):
    def add(at, total):
        return at + 1, total + tf.reduce_mean(each) / 2.5

    return tf.while_loop(lambda at, _: at < 2, add, [0, 0.0])[1] * 1.25


#: Each is the mean, as it is written for one device.
MEANS = {
    "reduce_mean": lambda each, _: tf.reduce_mean(each),
    "by_shape": lambda each, _: tf.reduce_sum(each) / size(each),
    "of_quotients": lambda each, _: tf.reduce_sum(each / size(each)),
    "masked": lambda each, _: (
        tf.reduce_sum(each) / tf.maximum(tf.reduce_sum(tf.cast(each > -1, tf.float32)), 1)
    ),
    "bent": lambda each, _: tf.sqrt(tf.reduce_mean(each)) ** 2,
    "weighted": lambda each, _: 0.5 * tf.reduce_mean(2 * each),
    "in_part": lambda each, _: 0.3 * average_loss(each) + 0.7 * tf.reduce_mean(each),
    "in_a_loop": in_a_loop,
}


@pytest.mark.parametrize(
    "name",
    [name if name == "reduce_mean" else pytest.param(name, marks=main_lines) for name in MEANS],
)
def test_a_loop_that_is_written_for_one_device(name, caplog):
    errors, expected = errors_and_gradient()
    reduce = "sum" if name == "in_part" else "mean"
    (gradient,), (loss,) = gradients_by([MEANS[name]], 2 + (name != "weighted"), reduce=reduce)
    assert_close([gradient, loss], [expected, errors.mean()])
    assert warnings_in(caplog) == [] or name == "in_a_loop"


def rules(count):
    """Each is the mean, by TensorFlow's rule."""

    def inside():
        return tf.distribute.get_strategy().num_replicas_in_sync

    return [
        lambda each, _: average_loss(each),
        lambda each, _: (average_loss(each) + average_loss(each)) / 2,
        lambda each, _: tf.reduce_sum(each) / ROWS,
        lambda each, _: tf.reduce_mean(each) / inside(),
        lambda each, _: tf.reduce_mean(each) / count,
        lambda each, _: tf.reduce_mean(each) * (1.0 / count),
        lambda each, _: tf.reduce_sum(each) / (ROWS // 2) / count,
        lambda each, _: tf.reduce_sum(each) / (size(each) * tf.cast(count, tf.float32)),
    ]


@pytest.mark.parametrize("beside", [[], [MEANS["reduce_mean"]]], ids=["alone", "beside_a_mean"])
def test_steps_that_follow_the_rule_keep_their_updates_and_results(beside):
    errors, expected = errors_and_gradient()
    losses = rules(tfcompat.get_strategy("cpu", replicas=2).num_replicas_in_sync)
    gradients, results = gradients_by([*losses, *beside], 2)
    assert_close(gradients, [expected] * len(gradients))
    parts = errors.reshape(2, -1).sum(1) / ROWS
    assert_close(np.array(results, float).T, [*[parts] * len(losses), *[2 * parts] * len(beside)])


@main_lines
@pytest.mark.parametrize("rows", [2, 7])
def test_a_mean_by_the_count_is_right_when_the_rows_do_not_divide(rows):
    count = tfcompat.get_strategy("cpu", replicas=FEW).num_replicas_in_sync
    errors, expected = errors_and_gradient(rows)
    gradients, losses = gradients_by(rules(count)[3:6], rows=rows, reduce="sum")
    assert_close([*gradients, *losses], [*[expected] * 3, *[errors.mean()] * 3])


@main_lines
def test_a_regulariser_counts_once():
    errors, expected = errors_and_gradient()
    loss = lambda each, kernel: average_loss(each) + 0.1 * tf.reduce_sum(kernel**2)  # noqa: E731
    (gradient,), (total,) = gradients_by([loss], reduce="sum")
    assert_close(
        [gradient, total], [expected + 0.2 * KERNEL, errors.mean() + 0.1 * (KERNEL**2).sum()]
    )


@main_lines
def test_python_may_read_the_number_of_rows(caplog):
    (gradient,), _ = gradients_by([lambda each, _: tf.reduce_sum(each) / int(each.shape[0])])
    assert_close([gradient], [errors_and_gradient()[1]])
    assert ["cannot be split" in each for each in warnings_in(caplog)] == [True]


@main_lines
@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda each, _: tf.reduce_mean(each) / 2, "number of replicas or a loss weight"),
        (lambda each, _: tf.reduce_mean(tf.reshape(each, [ROWS // 2])), "average_loss"),
    ],
    ids=["divisor", "fixed_rows"],
)
def test_a_loop_whose_meaning_cannot_be_known_is_refused(loss, cause):
    strategy, made, optimizer = kernels(1, 2)
    with pytest.raises(tfcompat.InputError, match=cause) as caught:
        run_replica(step_of([loss], made, optimizer), batch=(X[:ROWS], Y[:ROWS]), strategy=strategy)
    assert not has.train_step or f"{__file__}:{loss.__code__.co_firstlineno})" in str(caught.value)
    assert_close(made[0].get_weights(), [KERNEL], 0)


@later_lines
@pytest.mark.parametrize("way", ["distributed", "inside_a_function", "shared"])
def test_other_ways_to_give_the_rows(way):
    strategy, made, optimizer = kernels(1, FEW)
    step, batch = step_of([MEANS["reduce_mean"]], made, optimizer), (X[:ROWS], Y[:ROWS])
    if way == "inside_a_function":
        signature = [tf.TensorSpec([None, 3]), tf.TensorSpec([None, 2])]
        tf.function(lambda *it: run_replica(step, batch=it, strategy=strategy), signature)(*batch)
    elif way == "distributed":
        (parts,) = strategy.experimental_distribute_dataset(tf.data.Dataset.from_tensors(batch))
        run_replica(step, parts, strategy=strategy)
    else:
        run_replica(step, batch, strategy=strategy)
    assert_close([KERNEL - made[0].get_weights()[0]], [errors_and_gradient()[1]])


@later_lines
def test_rows_counts_and_metrics_come_back_as_before():
    strategy, (layer,), optimizer = kernels(1, FEW)
    train = step_of([MEANS["reduce_mean"]], [layer], optimizer)
    with scope(FEW):
        mean = tf.keras.metrics.Mean()

    def step(x, y):
        train(x, y)
        mean.update_state(y)
        return x * 2, tf.sort(y, 1), tf.shape(x)[0], tf.reduce_sum(y)

    results = run_replica(step, batch=(X[:ROWS], Y[:ROWS]), strategy=strategy, reduce="concat")
    sums = [each.sum() for each in np.split(Y[:ROWS], [3, 6])]
    assert_close(results, [X[:ROWS] * 2, np.sort(Y[:ROWS], 1), [3, 3, 2], sums])
    assert_close([tfcompat.read_metric(mean)], [Y[:ROWS].mean()])


@later_lines
@pytest.mark.parametrize("case", ["contrastive", "positions"])
def test_a_loop_makes_plain_fits_update(case):
    class Positions(layers.Layer):
        def __init__(self):
            super().__init__()
            self.table = layers.Embedding(3, 2)

        def call(self, x):
            return tf.reduce_sum(x[..., None] * self.table(tf.range(3)), 1)

    def build():
        x = tf.keras.Input((3,))
        model = tf.keras.Model(x, Positions()(x) if case == "positions" else layers.Dense(2)(x))
        model.compile(tf.keras.optimizers.SGD(RATE, clipnorm=0.1), loss)
        return model

    def step(x, y):
        with tf.GradientTape() as tape:
            value = loss(y, model(x))
            value = average_loss(value) if case == "positions" else value
        weights = model.trainable_weights
        model.optimizer.apply_gradients(zip(tape.gradient(value, weights), weights))

    loss = tf.keras.losses.mse if case == "positions" else LOSSES["in_batch_negatives"]
    plain, _ = trained(build, 0, X[:ROWS], Y[:ROWS])
    with scope(FEW):
        model = with_fixed_weights(build())
        run_replica(step, batch=(X[:ROWS], Y[:ROWS]))
    assert differing_layers(model, plain) == []


@newest_line
@pytest.mark.skipif(not has.keras3, reason="Keras 2's variables refuse to be assigned on replicas")
def test_weights_that_a_loop_assigns_by_itself_stay_equal():
    strategy, (layer,), _ = kernels(1, FEW)

    def step(x, y):
        with tf.GradientTape() as tape:
            loss = average_loss(tf.reduce_sum((layer(x) - y) ** 2, 1))
        layer.kernel.assign_sub(tape.gradient(loss, layer.kernel))

    run_replica(step, batch=(X[:ROWS], Y[:ROWS]), strategy=strategy)
    assert_close([KERNEL - layer.get_weights()[0]], [errors_and_gradient()[1]])
    assert_replicas_agree(strategy, layer)


def fitted(losses, replicas, rows, after=lambda gradient: gradient):
    class Model(tf.keras.Model):
        def train_step(self, data):
            made = self.layers[1:]
            with tf.GradientTape() as tape:
                values = [
                    loss(tf.reduce_sum((layer(data[0]) - data[1]) ** 2, 1), layer.kernel)
                    for loss, layer in zip(losses, made)
                ]
                total = sum(values)
            gradients = map(after, tape.gradient(total, self.trainable_weights))
            self.optimizer.apply_gradients(zip(gradients, self.trainable_weights))
            return {str(at): value for at, value in enumerate(values)}

    with scope(replicas):
        x = tf.keras.Input((3,))
        model = Model(x, [layers.Dense(2, use_bias=False)(x) for _ in losses])
        model.compile(tf.keras.optimizers.SGD(1.0))
    model.set_weights([KERNEL] * len(losses))
    history = tfcompat.fit_dataset(model, X[:rows], Y[:rows], verbose=0).history
    return [KERNEL - each for each in model.get_weights()], history


@pytest.mark.parametrize("rows", [7, pytest.param(2, marks=main_lines)])
def test_a_train_step_that_divides_by_a_count_from_outside(rows):
    k = tfcompat.get_strategy("cpu", replicas=FEW).num_replicas_in_sync
    settings = types.SimpleNamespace(num_gpus=FEW)
    losses = [
        lambda each, _: tf.reduce_mean(each) / k,
        lambda each, _: tf.reduce_mean(each / float(k)),
        lambda each, _: tf.reduce_mean(each) * (1.0 / settings.num_gpus),
        lambda each, _: tf.reduce_sum(each) / (size(each) * k),
        lambda each, _: tf.reduce_sum(each) / (rows / FEW) / k,
        lambda each, kernel: tf.reduce_sum(each) / rows + tf.nn.l2_loss(kernel) / k,
        lambda each, _: tf.reduce_mean(each) / 3,
    ]
    errors, expected = errors_and_gradient(rows)
    gradients, history = fitted(losses, FEW, rows)
    assert_close(gradients, [*[expected] * 5, expected + KERNEL, expected / 3])
    assert_close([history[str(at)][0] for at in range(5)], [errors.mean()] * 5)


@main_lines
def test_a_train_step_that_divides_its_gradients_by_the_count():
    k = tfcompat.get_strategy("cpu", replicas=2).num_replicas_in_sync
    gradients, _ = fitted([MEANS["reduce_mean"]], 2, ROWS, lambda gradient: gradient / k)
    assert_close(gradients, [errors_and_gradient()[1]])


@main_lines
def test_a_weight_that_equals_the_count_stays_and_any_other_number_is_refused():
    def unnamed(each, _):
        return tf.reduce_mean(each) / k

    accumulation_steps = k = 2
    losses = [
        lambda each, _: tf.reduce_mean(each) / accumulation_steps,
        lambda each, _: 0.5 * tf.reduce_mean(each),
    ]
    assert_close(fitted(losses, 2, ROWS)[0], [errors_and_gradient()[1] / 2] * 2)
    with pytest.raises(
        tfcompat.InputError, match=r"num_replicas_in_sync` there, and else `\* 0.5`"
    ):
        fitted([unnamed], 2, ROWS)


def test_the_count_is_an_integer_to_all_who_use_it():
    strategy = tfcompat.get_strategy("cpu", replicas=2)
    count = strategy.num_replicas_in_sync
    assert (count, repr(count), f"{count:d}", type(count + 0)) == (2, "2", "2", int)
    assert type(pickle.loads(pickle.dumps(count))) is int
    assert (np.ones(1, "float32") / count).dtype == np.float32
    assert tf.constant(count).dtype == tf.int32
    assert not has.keras3 or tf.keras.ops.divide(tf.ones([], "float16"), count).dtype == "float16"
