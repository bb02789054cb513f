"""Which TPU the environment means, and what is wrong with a TPU VM. The machine is a folder."""

import json
import os

import pytest

import tfcompat
from tests.support.isolation import python
from tests.support.tpu.machine import V4, V5E, Machine
from tfcompat._devices.tpu import discovery
from tfcompat._platform import chips

TWO_HOSTS = "grpc://127.0.0.1:8470,grpc://127.0.0.2:8470"
CONFIG = json.dumps({"tpu_node_name": "mine", "zone": "z", "project": "p"})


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
    ("chip", "variables", "expected"),
    [
        (None, {"COLAB_TPU_ADDR": " 127.0.0.1:8470 "}, "grpc://127.0.0.1:8470"),
        (None, {"TPU_NAME": "grpc://127.0.0.1:8470"}, "grpc://127.0.0.1:8470"),
        (None, {"TPU_NAME": "my-tpu", "COLAB_TPU_ADDR": ""}, "my-tpu"),
        (
            None,
            {"KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS": "grpc://127.0.0.1:8470, 127.0.0.2:8470"},
            TWO_HOSTS,
        ),
        (None, {"ISTPUVM": "1"}, "local"),
        (None, {"COLAB_TPU_1VM": "1"}, "local"),
        (None, {"TPU_NAME": " ", "ISTPUVM": "0", "TPU_CONFIG": ""}, None),
        ("0x0042", {}, None),
        (V4, {}, "local"),
        (V5E, {"TPU_NAME": "this-vm", "TPU_WORKER_HOSTNAMES": "localhost"}, "local"),
        (V4, {"TPU_NAME": "my-pod", "TPU_LOAD_LIBRARY": "0"}, "my-pod"),
        (V4, {"TPU_WORKER_HOSTNAMES": "127.0.0.1, 127.0.0.2"}, TWO_HOSTS),
        (V4, {"TPU_NAME": "127.0.0.1:8470"}, "grpc://127.0.0.1:8470"),
    ],
)
def test_discovery(monkeypatch, machine, chip, variables, expected):
    machine.plug_in(chip or "0x0000")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert discovery.discover() == (expected and (expected, None, None))


def test_a_training_service_names_zone_and_project(monkeypatch):
    monkeypatch.setenv("TPU_CONFIG", CONFIG)
    assert discovery.discover() == ("mine", "z", "p")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("TPU_NAME", "host:port", "not a TPU address"),
        ("TPU_CONFIG", "[1", "TPU_CONFIG is no JSON"),
        ("TPU_LOAD_LIBRARY", "0", "Set TPU_NAME"),
    ],
)
def test_a_faulty_environment_is_never_taken_for_no_tpu(monkeypatch, machine, name, value, message):
    machine.plug_in(V4)
    monkeypatch.setenv(name, value)
    with pytest.raises(tfcompat.TpuError, match=message):
        tfcompat.get_strategy()


@pytest.mark.parametrize("arguments", [{"tpu": ""}, {"tpu": 8}, {"tpu": "a:b"}, {"timeout": 0}])
def test_bad_arguments(arguments):
    with pytest.raises(tfcompat.InputError, match=r"must be|not a TPU address"):
        tfcompat.connect_tpu(**arguments)


def test_a_tpu_held_by_another_process(machine):
    machine.plug_in(V4)
    machine.run(4321, "python\0train.py\0", "/dev/vfio/0")
    machine.run(4322, "bystander", "/dev/vfio/vfio")
    with pytest.raises(tfcompat.TpuError, match=r"another process: 4321 \(python train.py\)\. "):
        tfcompat.get_strategy()
    machine.run(os.getpid(), "ourselves, whose children inherit it", "/dev/accel0")
    assert chips.holders() == {}


@pytest.mark.parametrize(("chip", "count"), [(V4, 0), (V5E, 2)])
def test_plug_in_variables_are_set_before_the_import(tmp_path, chip, count):
    """TensorFlow is kept from being imported, since it would load the library."""
    machine = Machine(tmp_path)
    machine.plug_in(chip)
    library = machine.install("libtpu", "0.0.17")
    printed = python(
        "import json, os, pathlib, sys\n"
        "from tfcompat._platform import chips\n"
        f"chips.ROOT = pathlib.Path({str(tmp_path)!r}); sys.path.append(str(chips.ROOT))\n"
        "os.environ['PJRT_DEVICE'] = 'mine'\n"
        "before = dict(os.environ)\n"
        "chips.prepare(has_tpu_wheel=False); assert os.environ == before\n"
        "chips.prepare(has_tpu_wheel=True)\n"
        "print(json.dumps(sorted(os.environ.items() - before.items())))"
    )
    expected = [
        ["NEXT_PLUGGABLE_DEVICE_USE_C_API", "true"],
        ["TF_PLUGGABLE_DEVICE_LIBRARY_PATH", str(library)],
    ]
    assert json.loads(printed) == expected[:count]
