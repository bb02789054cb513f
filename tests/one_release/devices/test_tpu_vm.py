"""What is wrong with a TPU VM, as this release sees it. The machine is a folder."""

import sys

import pytest

import tfcompat
from tests.support.tpu.machine import V4, V5E, Machine
from tfcompat._platform import chips
from tfcompat._platform.tf import has

needs_vm = pytest.mark.skipif(not has.tpu_vm, reason="a TPU VM needs TensorFlow 2.4")


@needs_vm
def test_a_mismatched_libtpu(machine):
    machine.plug_in(V4)
    machine.install("tensorflow-tpu", "2.20.0", requires="libtpu~=0.0.14")
    with pytest.raises(tfcompat.TpuError, match="libtpu is not installed"):
        tfcompat.connect_tpu()
    machine.install("libtpu", "0.0.10")
    with pytest.raises(tfcompat.TpuError, match=r'is 0.0.10. Run: pip install "libtpu~=0.0.14"'):
        tfcompat.connect_tpu()


def fail_on_a_vm(root, chip, tpu_wheel):
    """TensorFlow's real initialisation, on a build that has no TPU kernels."""
    from tests.support.tpu import host

    host.stub_metadata_service()
    chips.ROOT = root
    sys.path.insert(0, str(root))
    machine = Machine(root)
    machine.plug_in(chip)
    if tpu_wheel:
        machine.install("tensorflow-tpu", "2.20.0", requires="libtpu~=0.0.14")
        machine.install("libtpu", "0.0.17")
    with pytest.raises(tfcompat.TpuError) as caught:
        tfcompat.get_strategy()
    with tfcompat.strategy_scope("cpu"):
        assert float(tfcompat.run_replica(lambda x: 2 * x, (2.0,), reduce="sum")) == 4
    return str(caught.value)


@pytest.mark.parametrize(
    ("chip", "tpu_wheel", "message"),
    [
        (V4, False, "the ordinary build" if has.tpu_vm else "cannot use a TPU VM"),
        pytest.param(V5E, True, "export PJRT_DEVICE=TPU NEXT_PLUGGABLE", marks=needs_vm),
        pytest.param(V4, True, "may have overwritten tensorflow-tpu", marks=needs_vm),
    ],
)
def test_a_vm_whose_chips_tensorflow_cannot_use(fresh, tmp_path, chip, tpu_wheel, message):
    assert message in fresh(fail_on_a_vm, tmp_path, chip, tpu_wheel)
