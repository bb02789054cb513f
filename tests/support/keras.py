"""Small models, and comparisons of them."""

import numpy as np
import tensorflow as tf

import tfcompat
from tests.support import reference
from tfcompat._platform.tf import has

layers = tf.keras.layers
RATE = 0.5
#: Tracing takes time in proportion to the replicas. Where their number is beside the point, three
#: are enough, and they split most batches unevenly.
FEW = 3


def scope(replicas=1, **options):
    """``None`` stands for whatever the environment has: a TPU, or a cluster."""
    return tfcompat.strategy_scope(replicas and "cpu", replicas=replicas, **options)


def forget_models():
    """On 1.x, each new step takes time in proportion to all the models that are in the graph."""
    if has.sessions:
        tf.keras.backend.clear_session()


def softmax_regression(replicas=1, l2=0.0, cls=tf.keras.Model, **optimizer):
    """The model of ``reference``, with its initial weights."""
    with scope(replicas):
        x = tf.keras.Input((5,))
        penalty = tf.keras.regularizers.l2(l2) if l2 else None
        model = cls(x, layers.Dense(3, activation="softmax", kernel_regularizer=penalty)(x))
        sgd = tf.keras.optimizers.SGD(RATE, **optimizer)
        model.compile(sgd, "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.set_weights(reference.initial_weights())
    return model


def randomise(model):
    """The same weights for the same architecture. They are positive, as variances must be."""
    random = np.random.RandomState(2)
    model.set_weights([random.uniform(0.05, 0.5, w.shape) for w in model.get_weights()])
    return model


def fit(model, *args, **kwargs):
    return tfcompat.fit_dataset(model, *args, **{"verbose": 0, "shuffle": False, **kwargs})


def assert_close(actual, expected, tolerance=2e-5):
    if isinstance(expected, dict):
        assert sorted(actual) == sorted(expected)
        pairs = {key: (actual[key], expected[key]) for key in expected}
    else:
        assert len(actual) == len(expected)
        pairs = dict(enumerate(zip(actual, expected)))
    for key, (one, other) in pairs.items():
        assert np.isfinite(other).all()
        np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance, err_msg=str(key))


def copies(strategy, variable):
    """The value of a variable on each replica."""
    variable = variable.value if has.keras3 else variable
    parts = getattr(strategy, "experimental_local_results", None) or strategy.unwrap
    if has.sessions:
        return tf.keras.backend.batch_get_value(list(parts(variable)))
    return [part.numpy() for part in parts(variable)]


def assert_replicas_agree(strategy, model):
    for variable in model.weights:
        first, *others = copies(strategy, variable)
        assert len(others) == strategy.num_replicas_in_sync - 1
        assert all(np.array_equal(first, other) for other in others), variable.name
