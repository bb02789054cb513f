"""The commands run as installed: in a scratch folder, beside no TensorFlow."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    os.environ["TFCOMPAT_CACHE"] = str(tmp_path_factory.mktemp("a cache"))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my projèct"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
