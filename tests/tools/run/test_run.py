"""``tfcompat run``, in real environments."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import BIN, ONLINE, refusal, tfcompat

FROM_2019 = """\
import json, sys
import numpy as np
import tensorflow as tf
from nets import build, version

model = build()
model.train_on_batch(np.ones((2, 1)), np.ones((2, 1)))
print(json.dumps([tf.__version__, version, float(model.get_weights()[0]), sys.argv[1:]]))
sys.exit(3)
"""
NETS = """\
import keras
from keras.layers.core import Dense

version = keras.__version__

def build():
    model = keras.Sequential([Dense(1, use_bias=False, init="zeros", input_dim=1)])
    model.compile(keras.optimizers.SGD(lr=0.25), "mse")
    return model
"""
WAITING = """\
import sys, time, tfcompat
try:
    print(sys.stdin.isatty(), sys.version_info[:2], flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    sys.exit(7)
"""


def test_a_script_of_2019_gets_its_keras_its_arguments_and_its_exit_status():
    Path("my träin.py").write_text(FROM_2019)
    Path("nets.py").write_text(NETS)
    arguments = ["--tf", "a b", "--", "--json"]
    done = tfcompat("run", "my träin.py", "--tf", "1.13", "--", *arguments, status=3, **ONLINE)
    assert json.loads(done.stdout) == ["1.13.2", "2.2.4", 0.5, arguments]


@pytest.mark.parametrize("sent, status", [(signal.SIGINT, 7), (signal.SIGTERM, -signal.SIGTERM)])
def test_the_script_has_the_terminal_and_the_signals(sent, status):
    Path("wait.py").write_text(WAITING)
    ours, theirs = pty.openpty()
    command = [BIN / "tfcompat", "run", "wait.py", "--tf", "2.8"]
    variables = {**os.environ, **ONLINE}
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE, env=variables) as child:
        assert child.stdout.readline() == b"True (3, 9)\n"
        child.send_signal(sent)
        assert child.wait(30) == status
    os.close(ours), os.close(theirs)


def test_without_a_release_it_takes_the_projects():
    Path("setup.py").write_text(
        "setup(install_requires=['tensorflow-gpu==1.13.1', 'toml==0.10.1'])"
    )
    Path("src").mkdir()
    Path("src/a.py").write_text(
        "import toml, tensorflow as tf; print(tf.VERSION, toml.__version__)"
    )
    done = tfcompat("run", "src/a.py", **ONLINE)
    assert done.stdout == "1.13.2 0.10.1\n"
    assert "Taking TensorFlow 1.13.2 from setup.py, which asks for tensorflow-gpu==" in done.stderr


def test_wrong_use_builds_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TFCOMPAT_CACHE", str(tmp_path / "cache"))
    Path("a.py").touch(), Path("a.ipynb").touch()
    assert "no script at b.py" in refusal("run", "b.py", "--tf", "2.8")
    assert "nbconvert" in refusal("run", "a.ipynb", "--tf", "2.8")
    assert "no TensorFlow release" in refusal("run", "a.py", "--tf", "1.2")
    assert "missing.txt" in refusal("run", "a.py", "--tf", "2.8", "-r", "missing.txt")
    assert "after --" in refusal("run", "a.py", "--tf", "2.8", "--json")
    assert not (tmp_path / "cache").exists()
