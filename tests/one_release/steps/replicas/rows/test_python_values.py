"""What Python works out while a step is traced is the same on all replicas as on one device."""

import itertools
import random

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.coupling import RATE, X, Y, differing_layers, trained
from tests.support.keras import FEW, assert_replicas_agree, layers
from tests.support.logs import warnings_in
from tests.support.marks import main_lines


def model_with(draw, place):
    class Noisy(tf.keras.Model):
        def train_step(self, data):
            x, y = data
            with tf.GradientTape() as tape:
                errors = (self(x) - y) ** 2
                if place == "in the loss" and draw() < 2:
                    errors *= draw()
                if place == "in a branch":
                    errors = tf.cond(tf.reduce_sum(x) < 99, lambda: errors * draw(), lambda: errors)
                if place == "in a map":
                    errors = tf.map_fn(lambda row: row * draw(), errors)
                loss = tf.sqrt(tf.reduce_mean(errors))
                if place == "in an if" and draw() % 2:
                    loss = loss + loss
            gradients = tape.gradient(loss, self.trainable_variables)
            if place == "in the gradient":
                gradients = [each + draw() for each in gradients]
            self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
            return {"loss": loss}

    x = tf.keras.Input((3,))
    model = Noisy(x, layers.Dense(2)(x))
    model.compile(tf.keras.optimizers.SGD(RATE), "mse")
    return model


def from_all_generators():
    own = np.random.RandomState(5)
    random.seed(1), np.random.seed(2)
    return lambda: random.random() * np.random.rand() * own.rand()


@pytest.mark.parametrize("place", ["in the loss", "in the gradient"])
def test_replicas_draw_what_one_device_draws(place, caplog):
    """Plain Keras traces a step more or less often, so it would get other draws."""
    alone, _ = trained(lambda: model_with(from_all_generators(), place), 1, X, Y)
    after = np.random.rand()
    model, _ = trained(lambda: model_with(from_all_generators(), place), FEW, X, Y)
    assert differing_layers(model, alone) == [] and np.random.rand() == after
    assert warnings_in(caplog) == []


@main_lines
@pytest.mark.parametrize("place", ["in the gradient", "in a branch", "in a map", "in an if"])
def test_a_value_that_cannot_be_repeated_makes_the_step_run_whole(place, caplog):
    tfcompat.set_deterministic(0, ops=False)
    model, _ = trained(lambda: model_with(itertools.count().__next__, place), 2, X, Y)
    assert_replicas_agree(tfcompat.get_strategy("cpu", replicas=2), model)
    assert ["anew each time" in each for each in warnings_in(caplog)] == [True]
