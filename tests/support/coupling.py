"""Losses that couple the rows of a batch, and models that try many of them in one trace."""

import numpy as np
import tensorflow as tf

from tests.support.keras import fit, layers, scope

_random = np.random.RandomState(0)
#: In batches of 9, the last one has 5 rows, so that few replicas get equal parts.
X, Y = _random.randn(23, 3).astype("float32"), _random.rand(23, 2).astype("float32")
BATCH = 9
RATE = 0.05
where = tf.compat.v1.where


def _in_batch_negatives(y, p):
    scores = tf.matmul(y, p, transpose_b=True)
    own = tf.range(tf.shape(y)[0])
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=own, logits=scores))


def _both_directions(y, p):
    scores = tf.matmul(p, p * y, transpose_b=True)
    both = tf.nn.log_softmax(scores) + tf.nn.log_softmax(tf.transpose(scores))
    return -tf.reduce_mean(both * tf.eye(tf.shape(p)[0]))


def _nan_guard(y, p):
    loss = tf.reduce_mean((y - p) ** 2) + 0.1 * tf.reduce_sum(abs(y - p))
    return where(tf.math.is_nan(loss), 0.0, loss)


def _two_views(y, p):
    first, second = tf.split(tf.concat([p, p * y], 0) ** 2, 2)
    ranks = tf.cast(tf.range(2 * tf.shape(p)[0]), tf.float32)[:, None]
    return tf.reduce_mean(first * second) + 0.1 * tf.reduce_mean(tf.concat([y, p], 0) * ranks)


def _masked_pair(y, p):
    mask = y[:, 0] > 0.6
    return tf.reduce_sum((tf.boolean_mask(p, mask) - tf.boolean_mask(y, mask)) ** 2)


def _by_class(y, p):
    classes = tf.cast(y[:, 0] > 0.5, tf.int32)
    return tf.reduce_sum(tf.math.unsorted_segment_sum(p, classes, 2) ** 2) * 0.1


def _branch(y, p):
    error = tf.reduce_mean((y - p) ** 2)
    return tf.cond(error > 0.1, lambda: tf.sqrt(tf.reduce_sum(p * p)), lambda: error)


def _correlation(y, p):
    y, p = y - tf.reduce_mean(y, 0), p - tf.reduce_mean(p, 0)
    return tf.reduce_sum(tf.matmul(y, p, transpose_a=True) ** 2) / tf.cast(tf.size(p), tf.float32)


LOSSES = {
    "l2_loss": lambda y, p: tf.nn.l2_loss(y - p),
    "einsum": lambda y, p: tf.einsum("ij,ij->", y - p, y - p),
    "norm": lambda y, p: tf.norm(y - p),
    "maximum": lambda y, p: tf.reduce_max((y - p) ** 2),
    "rmse": lambda y, p: tf.sqrt(tf.reduce_mean((y - p) ** 2)),
    "dice": lambda y, p: 1 - 2 * tf.reduce_sum(y * p) / (tf.reduce_sum(y) + tf.reduce_sum(p * p)),
    "ignored_labels": lambda y, p: tf.reduce_mean(tf.boolean_mask((y - p) ** 2, y > 0.4)),
    "hardest": lambda y, p: tf.reduce_mean(tf.nn.top_k(tf.reshape((y - p) ** 2, [-1]), 3)[0]),
    "pairs": lambda y, p: tf.reduce_mean(((p[:, None] - p[None]) - (y[:, None] - y[None])) ** 2),
    "neighbours": lambda y, p: tf.reduce_mean((p[1:] - p[:-1] - y[1:]) ** 2),
    "nan_guard": _nan_guard,
    "in_batch_negatives": _in_batch_negatives,
    "both_directions": _both_directions,
    "two_views": _two_views,
    "masked_pair": _masked_pair,
    "by_class": _by_class,
    "branch": _branch,
    "correlation": _correlation,
}


def with_fixed_weights(model):
    random = np.random.RandomState(1)
    values = [(each, random.randn(*each.shape) * 0.5) for each in model.trainable_weights]
    if hasattr(tf.keras, "ops"):
        for weight, value in values:
            weight.assign(value)
    else:
        tf.keras.backend.batch_set_value(values)
    return model


def with_heads(losses, cls=tf.keras.Model):
    """A layer for each loss, named after it. They share no weights."""
    x = tf.keras.Input((3,))
    model = cls(x, [layers.Dense(2, activation="tanh", name=name)(x) for name in losses])
    model.compile(
        tf.keras.optimizers.SGD(RATE), None if cls is not tf.keras.Model else list(losses.values())
    )
    return model


def trained(build, replicas, *data, placement=None, **options):
    """The model and its history. With ``replicas=0``, by plain Keras on one device."""
    options = {"batch_size": BATCH, "shuffle": False, "verbose": 0, **options}
    if replicas == 0:
        model = with_fixed_weights(build())
        return model, model.fit(*data, **options).history
    with scope(replicas, **placement or {}):
        model = with_fixed_weights(build())
    return model, fit(model, *data, **options).history


def differing_layers(model, expected, tolerance=2e-5):
    """The names of the layers whose weights are not those of the expected model."""
    return [
        layer.name
        for layer, other in zip(model.layers, expected.layers)
        for ours, theirs in zip(layer.get_weights(), other.get_weights())
        if not np.allclose(ours, theirs, rtol=tolerance, atol=tolerance)
    ]


class RowCounter(layers.Layer):
    """Notes how many rows it gets, each time that it runs on a replica."""

    def __init__(self, seen):
        super().__init__()
        self.note = lambda rows: seen.append(int(rows))

    def call(self, x):
        tf.compat.v1.py_func(self.note, [tf.shape(x)[0]], [])
        return x


def network(*middle, loss="mse", **options):
    model = tf.keras.Sequential(
        [layers.Dense(4, "tanh", input_shape=(3,)), *middle, layers.Dense(2)]
    )
    model.compile(tf.keras.optimizers.SGD(RATE), loss, **options)
    return model
