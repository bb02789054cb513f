"""The commands run as installed: in a scratch folder, beside no TensorFlow."""

import os
from pathlib import Path

import pytest

from tests.support.offline import sitecustomize  # Importing it refuses all but loopback.

os.environ["PYTHONPATH"] = str(Path(sitecustomize.__file__).parent)
os.environ.update(CUDA_VISIBLE_DEVICES="", TF_CPP_MIN_LOG_LEVEL="2")
for name in list(os.environ):
    if name.startswith(
        ("COLAB_TPU", "ISTPUVM", "KUBE_GOOGLE", "TPU_", "TF_CONFIG", "TFCOMPAT_DEV")
    ):
        del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    os.environ["TFCOMPAT_CACHE"] = str(tmp_path_factory.mktemp("a cache"))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my projèct"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
