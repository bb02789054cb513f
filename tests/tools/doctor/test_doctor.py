"""``tfcompat doctor``, on environments that are really broken. Its command must mend them."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import ONLINE, base_python, call, environment, refusal, report, tfcompat

LEGACY = {"TF_USE_LEGACY_KERAS": "1"}


def mend(found):
    call("sh", "-c", found["remedy"], **ONLINE)


@pytest.mark.parametrize(
    "release, changes, causes, variables",
    [
        # The first fault stops the import, and so hides the second.
        ("1.13", ["protobuf==4.21.12", "h5py==3.1.0"], ["protobuf 4.21.12", "h5py 3.1.0"], {}),
        (
            "1.15",
            ["numpy==1.20.3", "h5py==3.1.0", "gast==0.3.3"],
            ["numpy 1.20.3", "h5py 3.1.0", "gast 0.3.3"],
            {},
        ),
        ("2.11", ["numpy==2.0.2"], ["numpy 2.0.2 is too new"], {}),
        ("2.8", ["keras==2.9.0"], ["Keras 2.9.0 does not belong"], {}),
        ("2.22", ["tf-keras==2.19.0"], ["tf_keras is 2.19.0"], LEGACY),
        ("2.22", ["tensorflow==2.22.0"], ["tensorflow 2.22.0 and tensorflow-cpu 2.22.0"], {}),
    ],
    ids=["protobuf", "lstm_h5_gast", "numpy2", "keras", "tf_keras", "two_at_once"],
)
def test_one_command_mends_it(release, changes, causes, variables):
    python = environment("an env", release, *changes)
    found = report("doctor", "--python", python, status=1, **variables)
    assert len(found["causes"]) == len(causes), found
    assert all(cause in " ".join(found["causes"]) for cause in causes), found
    mend(found)
    assert report("doctor", "--python", python, **variables)["remedy"] is None


def test_drift_that_no_table_knows():
    later = "--exclude-newer=2026-12-30"  # That NumPy is newer than all our pins.
    python = environment("env", "2.22", "numpy==2.6.0", "absl-py==2.1.0", later)
    printed = tfcompat("doctor", "--python", python, status=1).stdout
    assert "points to numpy 2.6.0" in printed and "damaged" not in printed
    assert re.search(r"numpy +2.6.0 +2.5.5\nabsl-py +2.1.0 ", printed)
    assert printed.endswith(" numpy==2.5.5\n")


def test_none_at_all_on_an_old_python():
    call(base_python("3.7"), "-m", "venv", "env")
    found = report("doctor", "--python", "env", status=1)
    assert found["causes"] == ["TensorFlow is not installed."]
    assert "-m pip install tensorflow==2.3.4 protobuf==3." in found["remedy"]


def test_an_import_that_crashes_or_hangs():
    python = environment("env", "1.13")
    Path("gast.py").write_text("raise OSError('not the real one')")
    found = report("doctor", "--python", python, status=1, PYTHONPATH=".")
    assert "shows no cause" in found["causes"][0] and not found["remedy"] and not found["drift"]

    (library,) = Path("env").glob(
        "lib/*/site-packages/tensorflow/python/_pywrap_tensorflow_internal.so"
    )
    start = library.read_bytes()[:1_000_000]
    library.unlink()  # It may be a link to the installer's cache.
    library.write_bytes(start)
    found = report("doctor", "--python", python, status=1)
    assert "killed by SIGBUS" in found["checks"]["import"] and found["python"].startswith("3.7")
    assert found["causes"] == [
        "tensorflow is damaged: tensorflow/python/_pywrap_tensorflow_internal.so is missing or "
        "changed."
    ]

    library.unlink()
    subprocess.run(["mkfifo", library.with_name("pywrap_tensorflow.py.pipe")], check=True)
    loader = library.with_name("pywrap_tensorflow.py")
    loader.unlink()
    loader.write_text("open(__file__ + '.pipe')")  # As on a network disk that never answers.
    found = report("doctor", "--python", python, "--timeout", "3", status=1)
    assert found["checks"] == {"import": "no end after 3 s"}

    mend(found)
    printed = tfcompat("doctor", "--python", python, TPU_NAME="grpc://127.0.0.1:1").stdout
    for part in ("tensorflow 1.13.2", "keras_to_tpu_model", "not contacted", "Nothing to mend."):
        assert part in printed


def test_no_python():
    assert "There is no Python at nowhere" in refusal("doctor", "--python", "nowhere")
