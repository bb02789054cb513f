import gc
import os
import signal
from pathlib import Path

import pytest

from tests.support.isolation import Zygote
from tests.support.offline import sitecustomize  # Importing it refuses all but loopback.

os.environ["PYTHONPATH"] = str(Path(sitecustomize.__file__).parent)
# A shell's background job starts with Ctrl-C ignored, and the test that sends one would hang.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# Whatever this machine has, the tests choose their devices themselves.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
REAL_TPU = os.environ.get("TFCOMPAT_TEST_TPU") == "1"
for name in list(os.environ):
    is_tpu = name.startswith(("COLAB_TPU", "ISTPUVM", "KUBE_GOOGLE_CLOUD_TPU", "TPU_"))
    if (is_tpu and not REAL_TPU) or name in ("TF_CONFIG", "TFCOMPAT_DEVICE", "TFCOMPAT_REPLICAS"):
        del os.environ[name]

import tensorflow as tf  # noqa: E402

import tfcompat  # noqa: E402
from tests.support.tpu import shared  # noqa: E402
from tfcompat._backend import seeds  # noqa: E402
from tfcompat._backend.tf import has  # noqa: E402

assert tf.keras.Model  # Loads Keras, once for all forks.
if has.sessions:
    assert tf.contrib.tpu and tf.contrib.distribute
# Tracing makes many small objects, and each full collection would walk all of TensorFlow's.
gc.freeze()
gc.set_threshold(20_000)
_zygote = Zygote()
if shared.REAL:
    tfcompat.get_strategy("tpu")
else:
    shared.set_aside()
    tfcompat.get_strategy("cpu", replicas=8)


collect_ignore = ["commands", "distributions"]  # They run once, where there is no TensorFlow.


def pytest_report_header():
    return f"TensorFlow {has.tensorflow}, Keras {has.keras} ({tf.keras.Model.__module__})"


@pytest.fixture
def fresh():
    """``fresh(function, *args)`` runs it in a process whose runtime has not started."""
    return _zygote


@pytest.fixture
def unseeded(monkeypatch):
    """As if ``set_deterministic`` had never been called."""
    monkeypatch.setattr(seeds, "_seed", None)


@pytest.fixture(autouse=True)
def clean_keras():
    yield
    if seeds.is_portable():
        tfcompat.set_deterministic(0, ops=False)
    if not has.keras3:  # It keeps no graph, and would only spend time collecting garbage.
        tf.keras.backend.clear_session()


@pytest.fixture(params=[1, 8], ids=["one_device", "8_replicas"])
def replicas(request):
    return request.param
