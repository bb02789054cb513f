"""``strategy_scope`` and ``get_strategy``."""

import logging

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import RATE, assert_close, fit, layers, scope, softmax_regression
from tfcompat._platform.tf import has


def test_replicas_are_real_and_the_same_request_gives_the_same_strategy():
    with tfcompat.strategy_scope("cpu", replicas=8) as strategy:
        assert isinstance(strategy, tf.distribute.MirroredStrategy)
        assert tf.distribute.get_strategy() is strategy
    assert len(set(strategy.extended.worker_devices)) == strategy.num_replicas_in_sync == 8
    assert tfcompat.get_strategy(" CPU ", replicas=np.int64(8)) is strategy
    assert not tf.distribute.has_strategy()


def test_without_accelerators_the_default_is_one_cpu():
    assert tfcompat.get_strategy() is tfcompat.get_strategy("cpu") is tf.distribute.get_strategy()


def test_environment_gives_the_defaults(monkeypatch):
    monkeypatch.setenv("TFCOMPAT_DEVICE", " cpu")
    monkeypatch.setenv("TFCOMPAT_REPLICAS", "4 ")
    assert tfcompat.get_strategy().num_replicas_in_sync == 4
    assert tfcompat.get_strategy(replicas=2).num_replicas_in_sync == 2
    monkeypatch.setenv("TFCOMPAT_REPLICAS", "many")
    with pytest.raises(tfcompat.InputError, match="TFCOMPAT_REPLICAS"):
        tfcompat.get_strategy()


@pytest.mark.parametrize(
    ("device", "replicas", "error", "message"),
    [
        ("quantum", None, tfcompat.InputError, "Unknown device 'quantum'"),
        (3, None, tfcompat.InputError, "Unknown device"),
        ("cpu", 0, tfcompat.InputError, "replicas must be"),
        ("gpu", None, tfcompat.DeviceError, "TensorFlow sees 0"),
        ("tpu", None, tfcompat.TpuNotFoundError, "No TPU was found"),
    ],
)
def test_no_silent_fallback(device, replicas, error, message):
    with pytest.raises(error, match=message), tfcompat.strategy_scope(device, replicas=replicas):
        pytest.fail("The scope was entered.")


def test_the_users_own_strategy():
    devices = ["/cpu:1", "/cpu:2"]
    own = tf.distribute.MirroredStrategy(devices)
    x, y = reference.data(7)
    with tfcompat.strategy_scope(own) as strategy:
        model = tf.keras.Sequential([layers.Dense(3, activation="softmax", input_shape=(5,))])
        model.compile(tf.keras.optimizers.SGD(RATE), "sparse_categorical_crossentropy")
    model.set_weights(reference.initial_weights())
    fit(model, x, y)
    assert strategy is own
    assert_close(model.get_weights(), reference.sgd_step(reference.initial_weights(), x, y, RATE))
    with pytest.raises(tfcompat.InputError, match="replicas=3 does not match"):
        tfcompat.get_strategy(own, replicas=3)


def test_weights_survive_a_later_compile_and_a_later_scope():
    plain, first = softmax_regression(1), softmax_regression(2)
    softmax_regression(8)
    for model in (plain, first):
        assert_close(model.get_weights(), reference.initial_weights())


def test_hooks_leave_nothing_behind():
    def attributes():
        classes = [tf.keras.Model, layers.Layer, tf.GradientTape, tf.keras.optimizers.SGD]
        classes += [tf.keras.metrics.Mean, tf.distribute.MirroredStrategy]
        members = (vars(base).items() for cls in classes for base in cls.__mro__)
        return [
            {k: v for k, v in each if callable(v) or isinstance(v, property)} for each in members
        ]

    def failing(x):
        raise KeyError("in the step")

    before = attributes()
    fit(softmax_regression(2), *reference.data(5), batch_size=4)
    with pytest.raises(Exception, match="in the step"), scope(2):
        tfcompat.run_replica(failing, batch=np.ones(1))
    assert attributes() == before


def ask_too_late():
    tf.keras.backend.get_value(tf.keras.backend.variable(1.0))
    for call in (lambda: scope(8).__enter__(), lambda: tfcompat.set_deterministic(1, threads=1)):
        with pytest.raises(tfcompat.DeviceError, match="Move this call to the top"):
            call()
    return float(tfcompat.run_replica(lambda: 1.0, reduce="sum"))


def test_asking_too_late_says_what_to_move(fresh):
    assert fresh(ask_too_late) == 1


def imply_strategies():
    records = []
    logger = logging.getLogger("tfcompat")
    logger.setLevel(logging.INFO)
    logger.addFilter(records.append)
    tfcompat.set_deterministic(1, threads=1)
    for _ in range(2):
        tfcompat.get_strategy("cpu", replicas=3)
        assert len(tfcompat.run_replica(lambda: 1.0)) == 3
        tf.keras.backend.clear_session()
    assert [record.getMessage() for record in records] == ["Using the CPU: 3 replica(s)."]
    other = tfcompat.get_strategy("cpu", replicas=2)
    with pytest.raises(tfcompat.InputError, match="Say which one"):
        tfcompat.run_replica(lambda: 1.0)
    return len(tfcompat.run_replica(lambda: 1.0, strategy=other))


def test_the_only_strategy_is_implied_and_logged_once(fresh):
    assert fresh(imply_strategies) == 2


def switch_mode():
    (
        tf.compat.v1.enable_eager_execution
        if has.sessions
        else tf.compat.v1.disable_eager_execution
    )()
    with pytest.raises(tfcompat.UnsupportedError, match="Remove the call") as caught:
        tfcompat.get_strategy()
    return str(caught.value)


def test_the_other_execution_mode_is_refused(fresh):
    assert "eager_execution()" in fresh(switch_mode)
