"""What holds for every test: loopback only, and none of this machine's devices."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support import marks
from tests.support.offline import sitecustomize  # Importing it refuses all but loopback.
from tests.support.tpu.machine import Machine
from tfcompat._platform import chips

os.environ["PYTHONPATH"] = str(Path(sitecustomize.__file__).parent)
# Without cached bytecode, each new interpreter would compile all of TensorFlow again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# A shell's background job starts with Ctrl-C ignored, and the test that sends one would hang.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# Whatever this machine has, the tests choose their devices themselves.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
REAL_TPU = os.environ.get("TFCOMPAT_TEST_TPU") == "1"
for name in list(os.environ):
    is_tpu = name.startswith(("COLAB_TPU", "ISTPUVM", "KUBE_GOOGLE", "TPU_"))
    if (is_tpu and not REAL_TPU) or name in ("TF_CONFIG", "TFCOMPAT_DEVICE", "TFCOMPAT_REPLICAS"):
        del os.environ[name]

#: These run only when they are named, since they cannot share a process with TensorFlow.
collect_ignore = ["no_tensorflow", "tools"]


def pytest_collection_modifyitems(items):
    items[:] = marks.select(items)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """A folder that stands for a TPU VM's files."""
    monkeypatch.setattr(chips, "ROOT", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return Machine(tmp_path)
