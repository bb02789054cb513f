"""``connect_tpu`` against real workers on loopback: each generation's steps, and each failure."""

import contextlib
import os
import socket
import time

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from examples import classifier
from tests.support import reference
from tests.support.keras import RATE, assert_close, fit, softmax_regression
from tests.support.marks import main_lines, only_on, outside_ci, tpu_lines
from tests.support.tpu import chip, host
from tfcompat._platform.tf import has

pytestmark = tpu_lines

START = reference.initial_weights()
X, Y = reference.data(32)


def assert_trains(replicas):
    """``None`` is the TPU, and 1 the CPU."""
    model = softmax_regression(replicas)
    fit(model, X, Y, batch_size=16)
    expected = reference.sgd_epoch(START, X, Y, 16, RATE)
    assert_close(model.get_weights(), expected)
    assert_close(
        tfcompat.evaluate_dataset(model, X[:3], Y[:3]), reference.scores(expected, X[:3], Y[:3])
    )
    return model


@pytest.mark.parametrize(
    ("listens", "message"), [(False, "Nobody answers"), (True, "within 0.2 s")]
)
def test_a_tpu_that_is_named_but_silent_is_never_taken_for_none(monkeypatch, listens, message):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if listens:
            listener.listen(1)
        monkeypatch.setenv("TPU_NAME", f"127.0.0.1:{listener.getsockname()[1]}")
        started = time.monotonic()
        with pytest.raises(tfcompat.TpuError, match=message) as caught:
            tfcompat.connect_tpu(required=False, timeout=0.2)
        assert time.monotonic() - started < 5 and not isinstance(caught.value, ValueError)
        if not listens:
            with pytest.raises(tfcompat.TpuError):
                tfcompat.get_strategy()


def fail_then_connect():
    with chip.remote() as tpu:
        address = os.environ["TPU_NAME"]
        tpu.fault = tf.errors.InternalError(None, None, "The chip is unwell.")
        with pytest.raises(tfcompat.TpuError, match="The chip is unwell"):
            tfcompat.get_strategy()
        on_cpu = assert_trains(1)
        assert "worker" not in tf.constant(0).device
        trained = on_cpu.get_weights()

        tpu.fault = None
        connection = tfcompat.connect_tpu()
        assert connection.address == f"grpc://{address}" and connection.num_replicas == 8
        assert connection.topology.num_tpus_per_task == 8
        assert address in str(connection.resolver.master())
        assert tfcompat.get_strategy() is tfcompat.get_strategy(connection) is connection.strategy
        kind = "TPUStrategy" if has.keras_knows_strategies else "ConversionStrategy"
        assert type(connection.strategy).__name__.startswith(kind)
        model = assert_trains(None)
        starts = tpu.starts
        assert tfcompat.connect_tpu(address) is tfcompat.connect_tpu() is connection
        assert tpu.starts == starts
        assert_close(model.get_weights(), trained)
        assert_close(on_cpu.get_weights(), trained)

        assert tfcompat.connect_tpu(reset=True) is not connection and tpu.starts == starts + 1
        assert_trains(None)


def test_a_failure_a_second_call_and_a_reset(fresh):
    fresh(fail_then_connect)


def train_on_a_pod_by_name():
    with chip.remote(hosts=2, cores=4):
        hosts = [address.split(":") for address in os.environ.pop("TPU_NAME").split(",")]
        by_name = {"tpu": "my-pod", "zone": "z", "project": "p"}
        with pytest.raises(tfcompat.TpuError, match="pip install cloud-tpu-client"):
            tfcompat.connect_tpu(**by_name)

        asked = []

        def describe(name):
            asked.append(name)
            time.sleep(3 * name.endswith("slow"))
            if name != "projects/p/locations/z/nodes/my-pod":
                raise LookupError("404")
            endpoints = [{"ipAddress": ip, "port": port} for ip, port in hosts]
            return {"state": "READY", "health": "HEALTHY", "networkEndpoints": endpoints}

        host.mock_cloud_api(describe)
        with pytest.raises(tfcompat.TpuError, match="'typo' could not be looked up"):
            tfcompat.connect_tpu(**{**by_name, "tpu": "typo"})
        with pytest.raises(tfcompat.TpuError, match=r"Cloud TPU API did not answer within 0\.3 s"):
            tfcompat.connect_tpu(**{**by_name, "tpu": "slow"}, timeout=0.3)
        connection = tfcompat.connect_tpu(**by_name)
        assert connection.num_replicas == 4 and connection.address.count("grpc://") == 2
        tfcompat.get_strategy()
        asked.clear()
        if has.keras_knows_strategies and has.functions_span_hosts:
            assert_trains(None)
            assert asked == []
        else:
            with pytest.raises(tfcompat.UnsupportedError, match="several hosts"):
                assert_trains(None)


def test_a_pod_by_name(fresh):
    fresh(train_on_a_pod_by_name)


def train_on_a_vm(cores):
    with chip.local(cores) as tpu:
        tpu.fault = tf.errors.AbortedError(None, None, "The TPU is already in use by process 7")
        with pytest.raises(tfcompat.TpuError, match="held by another process"):
            tfcompat.connect_tpu()
        tpu.fault = None
        connection = tfcompat.connect_tpu()
        assert (connection.address, connection.num_replicas) == ("local", cores)
        assert_trains(None)
        return tpu.computations


@pytest.mark.skipif(not has.tpu_vm, reason="a TPU VM needs TensorFlow 2.4")
@pytest.mark.parametrize("cores", [1, 4])
def test_a_tpu_vm(fresh, cores):
    assert fresh(train_on_a_vm, cores) >= 2


def compile_for_the_cores():
    with chip.remote(cores=2, xla=True):
        with tfcompat.strategy_scope():
            model = classifier.build((8, 8, 1))
            model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
        x, y = (part[[*range(8)] * 2] for part in classifier.load(None)[:2])  # Equal shards.
        losses = fit(model, x, y, batch_size=16, epochs=5).history["loss"]
        return losses[-1] / losses[0], tfcompat.predict_dataset(model, x[:3]).shape


@pytest.mark.skipif(
    not has.variables_enter_scope,
    reason="XLA on the CPU lacks 1.13's infeed, and the ops that 1.14 fuses for a CPU",
)
@main_lines
def test_xla_compiles_what_the_cores_are_given(fresh):
    ratio, shape = fresh(compile_for_the_cores)
    assert ratio < 0.9 and shape == (3, 10)


def compile_a_loss_that_cuts_rows():
    def loss(y, p):
        scores = tf.matmul(p, p, transpose_b=True)
        return tf.reduce_mean(scores * tf.eye(tf.shape(p)[0]) + tf.reduce_max(p) * scores[::-1])

    with chip.remote(cores=2, xla=True), tfcompat.strategy_scope():
        model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(3,))])
        model.compile("sgd", loss)
        return fit(model, np.ones((4, 3)), np.ones((4, 2)), epochs=2).history["loss"]


@pytest.mark.skipif(not has.variables_enter_scope, reason="as above")
@only_on("2.4")
def test_xla_takes_a_cores_rows_of_a_whole_tensor(fresh):
    """The cores cannot add up under the CPU's XLA, so the values mean nothing."""
    first, second = fresh(compile_a_loss_that_cuts_rows)
    assert np.isfinite(second) and first != second


def run_the_example():
    with chip.remote(cores=2):
        return classifier.main([])


@main_lines
@outside_ci
def test_the_example_runs_unchanged(fresh):
    assert fresh(run_the_example) >= 0.97


def refusal_of(address):
    host.stub_metadata_service()
    with host.workers() if address is None else contextlib.nullcontext([address]) as addresses:
        started = time.monotonic()
        with pytest.raises(tfcompat.TpuError) as caught:
            tfcompat.connect_tpu(addresses[0], required=False)
        assert time.monotonic() - started < 30
    assert_trains(1)
    return str(caught.value)


def test_a_worker_without_chips(fresh):
    assert "but it has no TPU" in fresh(refusal_of, None)
