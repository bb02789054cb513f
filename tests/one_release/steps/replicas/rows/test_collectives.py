"""Collective ops keep the first shape that they see, but the shapes of a step's values change."""

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.coupling import LOSSES, X, Y, differing_layers, trained, with_fixed_weights
from tests.support.keras import fit, layers
from tests.support.marks import only_on
from tests.support.sums import cpu_has_collectives
from tfcompat._platform.generations import runtime

MANY_X, MANY_Y = np.tile(X, (3, 1)), np.tile(Y, (3, 1))


@only_on("2.15")
@pytest.mark.parametrize(("name", "replicas"), [("ignored_labels", 2), ("maximum", 2), ("dice", 3)])
def test_many_steps_in_one_call_each_under_a_new_strategy(name, replicas):
    def build():
        model = tf.keras.Sequential(
            [
                layers.Lambda(lambda x: tf.cast(x > 0, tf.int32), input_shape=(3,)),
                layers.Embedding(2, len(name)),
                layers.Flatten(),
                layers.Dense(2),
            ]
        )
        model.compile("sgd", LOSSES[name])
        return model

    if not cpu_has_collectives():
        pytest.skip("this release has no collective ops between CPU devices")
    data = tf.data.Dataset.from_tensor_slices((MANY_X[:67], MANY_Y[:67])).batch(4)
    plain, _ = trained(build, 0, data, batch_size=None, epochs=2)
    with tfcompat.strategy_scope(tf.distribute.MirroredStrategy(runtime.cpu_devices(replicas))):
        model = with_fixed_weights(build())
    fit(model, data, epochs=2)
    assert differing_layers(model, plain) == []
