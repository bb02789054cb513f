"""``connect_tpu``: discovery, first contact, and each generation's steps."""

import os
import socket
import time

import pytest
import tensorflow as tf

import tfcompat
from tests.support import tpu
from tests.support.isolation import python
from tfcompat._tf import has
from tfcompat._tpu import discovery


def test_without_a_tpu_it_answers_without_network_or_tensorflow():
    printed = python(
        "import socket, sys, tfcompat\n"
        "socket.socket = socket.getaddrinfo = None\n"
        "print(tfcompat.connect_tpu(required=False), 'tensorflow' in sys.modules)"
    )
    assert printed.split() == ["None", "False"]
    with pytest.raises(ValueError, match="No TPU was found") as caught:
        tfcompat.connect_tpu()
    assert isinstance(caught.value, tfcompat.TpuNotFoundError)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"COLAB_TPU_ADDR": " 127.0.0.1:8470 "}, "grpc://127.0.0.1:8470"),
        ({"TPU_NAME": "grpc://127.0.0.1:8470"}, "grpc://127.0.0.1:8470"),
        ({"TPU_NAME": "my-tpu", "COLAB_TPU_ADDR": ""}, "my-tpu"),
        (
            {"KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS": "grpc://127.0.0.1:1, 127.0.0.2:1"},
            "grpc://127.0.0.1:1,grpc://127.0.0.2:1",
        ),
        ({"ISTPUVM": "1"}, "local"),
        ({"TPU_NAME": " ", "ISTPUVM": "0"}, None),
    ],
)
def test_discovery_from_the_environment(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert discovery.discover() == expected


@pytest.mark.parametrize(("device", "expected"), [("0x005e", "local"), ("0x0042", None)])
def test_discovery_of_a_tpu_vms_chips(monkeypatch, tmp_path, device, expected):
    (tmp_path / "0").mkdir()
    (tmp_path / "0" / "vendor").write_text("0x1ae0\n")
    (tmp_path / "0" / "device").write_text(f"{device}\n")
    monkeypatch.setattr(discovery, "PCI_DEVICES", tmp_path)
    assert discovery.discover() == expected


@pytest.mark.parametrize("arguments", [{"tpu": ""}, {"tpu": 8}, {"tpu": "a:b"}, {"timeout": 0}])
def test_bad_arguments(arguments):
    with pytest.raises(tfcompat.InputError, match=r"must be|not a TPU address"):
        tfcompat.connect_tpu(**arguments)


@pytest.mark.parametrize(
    ("listens", "message"), [(False, "Nobody answers"), (True, "within 0.2 s")]
)
def test_a_tpu_that_is_named_but_silent_is_never_taken_for_none(monkeypatch, listens, message):
    with socket.socket() as host:
        host.bind(("127.0.0.1", 0))
        if listens:
            host.listen(1)
        monkeypatch.setenv("TPU_NAME", f"127.0.0.1:{host.getsockname()[1]}")
        started = time.monotonic()
        with pytest.raises(tfcompat.TpuError, match=message) as caught:
            tfcompat.connect_tpu(required=False, timeout=0.2)
        assert time.monotonic() - started < 5 and not isinstance(caught.value, ValueError)
        if not listens:
            with pytest.raises(tfcompat.TpuError):
                tfcompat.get_strategy()


def connect_to_a_worker():
    with tpu.worker() as address:
        metadata, calls = tpu.stub_metadata_service(), tpu.fake_chip()
        os.environ["COLAB_TPU_ADDR"] = address
        connection = tfcompat.connect_tpu()
        assert connection.address == f"grpc://{address}" and connection.num_replicas == 8
        assert address in str(connection.resolver.master())
        assert tfcompat.connect_tpu(address) is tfcompat.connect_tpu() is connection
        if has.sessions and not has.keras_knows_strategies:
            with tfcompat.strategy_scope() as strategy:
                assert strategy.num_replicas_in_sync == 8
                with pytest.raises(tfcompat.UnsupportedError, match="keras_to_tpu_model"):
                    tfcompat.run_replica(print)
        elif not has.sessions:
            assert (
                tfcompat.get_strategy() is tfcompat.get_strategy(connection) is connection.strategy
            )
            devices = tf.config.experimental.list_logical_devices()
            assert any("job:worker" in device.name for device in devices)
        once = list(calls)
        assert tfcompat.connect_tpu(reset=True) is not connection and calls == once * 2
        assert not metadata
        return once


def test_each_generations_steps(fresh):
    names = ["initialize_tpu_system", "TPUStrategy"]
    names = names if has.keras_knows_strategies else ["TPUDistributionStrategy"]
    assert fresh(connect_to_a_worker) == [(name, "TPUClusterResolver") for name in names]


def connect_to_a_tpu_vm():
    metadata, calls = tpu.stub_metadata_service(), tpu.fake_chip()
    os.environ["ISTPUVM"] = "1"
    if not has.tpu_vm:
        with pytest.raises(tfcompat.TpuError, match="cannot use a TPU VM"):
            tfcompat.connect_tpu(required=False)
    else:
        assert tfcompat.connect_tpu().address == "local"
    return metadata, len(calls)


def test_tpu_vm(fresh):
    assert fresh(connect_to_a_tpu_vm) == ([], 2 * has.tpu_vm)


def connect_to_a_worker_without_chips():
    with tpu.worker() as address:
        tpu.stub_metadata_service()
        with pytest.raises(tfcompat.TpuError, match="cannot be used") as caught:
            tfcompat.connect_tpu(address, required=False)
        return isinstance(caught.value, ValueError)


def test_the_real_steps_fail_on_a_worker_without_chips(fresh):
    assert fresh(connect_to_a_worker_without_chips) is False
