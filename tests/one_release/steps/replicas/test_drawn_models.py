"""Models that are drawn from a seed train on replicas as plain Keras trains them on one device.

``make draws`` tries a thousand. ``TFCOMPAT_TEST_DRAWS=417:418`` tries the one with that seed.
"""

import contextlib
import logging
import os
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.drawn_layers import WideDraw
from tests.support.drawn_models import Draw
from tests.support.keras import assert_replicas_agree, fit, forget_models, scope
from tests.support.marks import only_on, outside_ci
from tests.support.sums import by_collectives, cpu_has_collectives
from tfcompat._platform.tf import has

SEEDS = range(*map(int, os.environ.get("TFCOMPAT_TEST_DRAWS", "0:6").split(":")))
#: Each process takes so many, since TensorFlow keeps some memory for each model.
CHUNK = 20


def randomised(model, seed):
    random = np.random.RandomState(seed)
    values = [np.asarray(random.randn(*weight.shape) * 0.5) for weight in model.weights]
    model.set_weights(
        [abs(v) if "variance" in w.name else v for w, v in zip(model.weights, values)]
    )
    return model.get_weights()


def assert_trained_as_by_plain_keras(draw, model, losses, eagerly):
    plain = draw.build()
    plain.run_eagerly = eagerly
    start = randomised(plain, draw.seed)
    expected = plain.fit(**draw.data(), shuffle=False, verbose=0).history["loss"]
    wanted = plain.get_weights()
    updates = [abs(after - before).max() for after, before in zip(wanted, start)]
    for weight, ours, theirs, update in zip(model.weights, model.get_weights(), wanted, updates):
        off, scale = abs(ours - theirs).max(), max(update, np.mean(updates))
        assert off < 1e-3 * scale + 1e-6, f"{weight.name} is off by {off / scale:.1%}"
    np.testing.assert_allclose(losses, expected, rtol=1e-4)


def compare(kind, seed):
    draw, replicas = kind(seed), (2, 3, 2, 3, 2, 3, 2, 2, 4)[seed % 9]
    collective = seed // 2 % 2 and cpu_has_collectives()
    with by_collectives() if collective else contextlib.nullcontext():
        with scope(replicas, sync_batch_norm=True) as strategy:
            model = draw.build()
    randomised(model, seed)
    with mock.patch.object(logging.getLogger("tfcompat"), "warning") as warn:
        losses = fit(model, **draw.data()).history["loss"]
    try:  # For two steps, eager Keras is quicker than tracing.
        assert_trained_as_by_plain_keras(draw, model, losses, eagerly=True)
    except AssertionError:  # It can differ from compiled Keras, whose result we guarantee.
        assert_trained_as_by_plain_keras(draw, model, losses, eagerly=False)
    assert_replicas_agree(strategy, model)
    assert not warn.called, warn.call_args[0]
    forget_models()


def failures(kind, seeds):
    tfcompat.get_strategy("cpu", replicas=4)
    if kind is WideDraw:  # Without it, plain Keras 3 loses masks.
        tfcompat.enable_keras2_behavior()
    found = []
    for seed in seeds:
        try:
            compare(kind, seed)
        except (AssertionError, ValueError, TypeError, tf.errors.OpError) as error:
            draw = kind(seed)
            draw.build(), draw.data()
            found.append(f"Seed {seed}, {draw.choices}: {str(error).strip()[-600:]}")
    return found


@pytest.mark.drawn
@only_on("2.8", "2.15")
@pytest.mark.skipif(not has.optimizer_clips, reason="plain fit is the reference from 2.4")
@pytest.mark.parametrize("first", SEEDS[::CHUNK])
def test_replicas_train_as_one_device(fresh, first):
    found = fresh(failures, Draw, range(first, min(first + CHUNK, SEEDS.stop)))
    assert not found, "\n".join(found)


@pytest.mark.drawn
@outside_ci
@pytest.mark.skipif(not has.lion, reason="the models need later layers")
@pytest.mark.parametrize("first", SEEDS[::CHUNK])
def test_so_do_models_of_all_layers(fresh, first):
    found = fresh(failures, WideDraw, range(first, min(first + CHUNK, SEEDS.stop)))
    assert not found, "\n".join(found)
