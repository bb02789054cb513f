"""Steps and metrics of the user's do on replicas what plain Keras does on one device."""

import inspect

import pytest
import tensorflow as tf

import tfcompat
from tests.support.coupling import RATE, X, Y, differing_layers, trained, with_heads
from tests.support.keras import FEW, assert_close, assert_replicas_agree, fit, layers, scope
from tests.support.logs import warnings_in
from tests.support.marks import later_lines, newest_line, only_on
from tests.support.sums import both_sums
from tfcompat._platform.generations import framework
from tfcompat._platform.tf import has

pytestmark = [
    both_sums,
    pytest.mark.skipif(not has.optimizer_clips, reason="plain fit is the reference from 2.4"),
]


def error(layer, x, y):
    return tf.reduce_mean((layer(x) - y) ** 2)


def weights_of(layer):
    return [each.value if has.keras3 else each for each in layer.trainable_weights]


def plain(layer, x, y):
    with tf.GradientTape() as tape:
        loss = error(layer, x, y)
    return tape.gradient(loss, weights_of(layer))


def symbolic(layer, x, y):
    return tf.gradients(tf.sqrt(error(layer, x, y)), weights_of(layer))


def clipped_by_row(layer, x, y):
    with tf.GradientTape() as tape:
        losses = tf.reduce_mean((layer(x) - y) ** 2, axis=1)
    by_row = tape.jacobian(losses, weights_of(layer))
    return [tf.reduce_mean(tf.clip_by_value(each, -0.1, 0.1), axis=0) for each in by_row]


def mapped(layer, x, y):
    by_row = tf.vectorized_map(lambda row: plain(layer, row[0][None], row[1][None]), (x, y))
    return [
        tf.reduce_mean(tf.map_fn(lambda g: tf.clip_by_norm(g, 0.1), each), 0) for each in by_row
    ]


def adversarial(layer, x, y):
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = error(layer, x, y)
    return plain(layer, x + 5.0 * tape.gradient(loss, x), y)


def in_two_stages(layer, x, y):
    with tf.GradientTape(persistent=True) as tape:
        output = layer(x)
        inner = tf.reduce_mean((output - y) ** 2)
        loss = tf.sqrt(inner)
    by_output = tape.gradient(inner, output, output_gradients=tape.gradient(loss, inner))
    return tape.gradient(output, weights_of(layer), output_gradients=by_output)


def gradient_penalty(layer, x, y):
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            inner.watch(x)
            loss = tf.sqrt(error(layer, x, y))
        slopes = inner.gradient(loss, [x, *weights_of(layer)])
        penalty = tf.linalg.global_norm(slopes)
    return outer.gradient(penalty, weights_of(layer))


@tf.custom_gradient
def with_clipped_gradient(value):
    return tf.identity(value), lambda upstream: tf.clip_by_norm(upstream, 0.05)


def custom_gradient(layer, x, y):
    return plain_of(layer, lambda: with_clipped_gradient(layer(x)), y)


def plain_of(layer, predict, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((predict() - y) ** 2)
    return tape.gradient(loss, weights_of(layer))


def mixup(layer, x, y):
    return plain(layer, 0.7 * x + 0.3 * x[::-1], 0.7 * y + 0.3 * y[::-1])


def seeded_noise(layer, x, y):
    return plain(layer, x + tf.random.stateless_normal(tf.shape(x), [1, 2]), y)


def written_for_replicas(layer, x, y):
    context = tf.distribute.get_replica_context()
    seen = context.all_gather(y, axis=0) if context.num_replicas_in_sync > 1 else y
    first = tf.cast(context.replica_id_in_sync_group * tf.shape(y)[0], tf.float32)
    total = context.all_reduce(tf.distribute.ReduceOp.SUM, tf.reduce_sum(y))
    with tf.GradientTape() as tape:
        errors = (layer(x) - (y - tf.reduce_mean(seen, 0)) + first) ** 2
        loss = tf.nn.compute_average_loss(tf.reduce_sum(errors, 1)) / total
    return tape.gradient(loss, weights_of(layer))


def merged(layer, x, y):
    def mean(strategy, value):
        return strategy.reduce("SUM", value, axis=None) / strategy.num_replicas_in_sync

    scale = tf.distribute.get_replica_context().merge_call(mean, args=(tf.reduce_mean(y**2),))
    return plain(layer, x, y * scale)


def in_a_loop(layer, x, y):
    def move(x):
        return [x + 0.1 * tf.reduce_sum(layer(x), 1, keepdims=True)]

    (x,) = tf.while_loop(lambda x: True, move, [x], maximum_iterations=2)
    return plain(layer, x, y)


def across_rows(layer, x, y):
    with tf.GradientTape() as tape:
        tape.watch(x)
        centred = (layer(x) - tf.reduce_mean(layer(x), 0)) ** 2
    return plain(layer, x + tf.reduce_sum(tape.jacobian(centred, x), [0, 1]), y)


def stepping(*functions):
    class Model(tf.keras.Model):
        def train_step(self, data):
            gradients = [
                g for each in functions for g in each(self.get_layer(each.__name__), *data)
            ]
            self.optimizer.apply_gradients(zip(gradients, self.trainable_weights))
            return {"rows": tf.shape(data[0])[0], "norm": tf.norm(data[1])}

    return lambda: with_heads(dict.fromkeys(each.__name__ for each in functions), Model)


@later_lines
@pytest.mark.parametrize(
    "functions",
    [
        (symbolic, adversarial, in_two_stages, gradient_penalty, custom_gradient, merged),
        (clipped_by_row, mapped, mixup, seeded_noise, written_for_replicas, in_a_loop),
    ],
    ids=["gradients", "rows"],
)
def test_steps_stay_split(functions, caplog):
    expected, logs = trained(stepping(*functions), 0, X, Y)
    model, history = trained(stepping(*functions), FEW, X, Y)
    assert differing_layers(model, expected) == [] and warnings_in(caplog) == []
    assert_close(history, logs)


def test_a_tally_that_is_assigned_in_a_merge_call():
    class Model(tf.keras.Model):
        def train_step(self, data):
            tf.distribute.get_replica_context().merge_call(lambda _: tally.assign(6.0))
            return {}

    with scope(2):
        kind = {"synchronization": tf.VariableSynchronization.ON_READ}
        tally = tf.Variable(0.0, aggregation=tf.VariableAggregation.SUM, **kind)
        model = with_heads({"plain": None}, Model)
    fit(model, X, Y)
    assert tally.numpy() == 6


@newest_line
def test_a_jacobian_across_rows_runs_whole(caplog):
    expected, _ = trained(stepping(across_rows), 0, X, Y)
    model, _ = trained(stepping(across_rows), 2, X, Y)
    assert differing_layers(model, expected) == []
    assert ["Jacobian" in each for each in warnings_in(caplog)] == [True]


@newest_line
def test_a_draw_without_rows_is_one_draw_for_all_replicas():
    def noisy(layer, x, y):
        return [each + tf.random.normal(each.shape) for each in plain(layer, x, y)]

    model, _ = trained(stepping(noisy), FEW, X, Y)
    assert_replicas_agree(tfcompat.get_strategy("cpu", replicas=FEW), model)


@later_lines
def test_a_counter_from_outside_the_scope_counts_each_step_once(caplog):
    counter = tf.Variable(0)

    def counting(layer, x, y):
        counter.assign_add(1)
        return plain(layer, x, y)

    trained(stepping(counting), 2, X, Y)
    assert counter.numpy() == 3
    assert ["outside the scope" in each for each in warnings_in(caplog)] == [True]


class Largest(framework.metric_class()):
    def __init__(self):
        super().__init__(name="largest")
        self.value = self.add_weight(name="value", shape=(), initializer="zeros")
        self.batches = self.add_weight(name="batches", shape=(), initializer="zeros")

    def update_state(self, y, p, sample_weight=None):
        self.value.assign(tf.maximum(self.value, tf.reduce_max(y - p)))
        self.batches.assign_add(1.0)

    def result(self):
        return self.value + self.batches


def spread(y, p):
    return tf.math.reduce_std(p)


@only_on("2.8", "2.16")
def test_metrics_that_assign_or_couple_rows(caplog):
    is_told = "num_labels" in inspect.signature(tf.keras.metrics.AUC.__init__).parameters
    labels = {"num_labels": 2} if is_told else {}

    def build():
        model = tf.keras.Sequential([layers.Dense(2, "sigmoid", input_shape=(3,))])
        metrics = [
            Largest(),
            spread,
            tf.keras.metrics.AUC(name="auc", multi_label=True, **labels),
        ]
        model.compile(tf.keras.optimizers.SGD(RATE), "mse", metrics=metrics)
        return model

    options = {"validation_data": (X, Y.round())}
    _, expected = trained(build, 0, X, Y.round(), **options)
    _, history = trained(build, FEW, X, Y.round(), **options)
    assert_close(history, expected)
    assert warnings_in(caplog) == []


class EverySecondBatch(tf.keras.Model):
    def train_step(self, data):
        count, sums = self.state()
        for total, gradient in zip(sums, plain(self, *data)):
            total.assign_add(gradient)
        count.assign_add(1)

        def update():
            self.optimizer.apply_gradients(zip(map(tf.identity, sums), self.trainable_variables))
            for total in sums:
                total.assign(tf.zeros_like(total))

        tf.cond(tf.equal(count % 2, 0), update, lambda: None)
        return {"count": count}


def accumulating(by_keras):
    x = tf.keras.Input((3,))
    model = (tf.keras.Model if by_keras else EverySecondBatch)(x, layers.Dense(2)(x))
    options = {"gradient_accumulation_steps": 2} if by_keras else {}
    model.compile(tf.keras.optimizers.Adam(RATE, **options), "mse")
    sums = [tf.Variable(tf.zeros(each.shape), trainable=False) for each in model.weights]
    state = tf.Variable(0, trainable=False), sums
    model.state = lambda: state
    return model


@only_on("2.8", "2.16")
@pytest.mark.parametrize("by_keras", [False, True][: 1 + has.keras3])
def test_gradient_accumulation(by_keras, caplog):
    """The last batch has fewer rows than there are replicas."""
    expected, _ = trained(lambda: accumulating(by_keras), 0, X, Y, batch_size=7)
    model, _ = trained(lambda: accumulating(by_keras), FEW, X, Y, batch_size=7)
    assert differing_layers(model, expected) == [] and warnings_in(caplog) == []
    assert_replicas_agree(tfcompat.get_strategy("cpu", replicas=FEW), model)
