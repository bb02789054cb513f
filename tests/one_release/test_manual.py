"""The manual's Python, page by page, run as it stands and held to the output that is shown."""

import contextlib
import io
import os
import re
import sys
import types

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import manual
from tests.support.isolation import ROOT

GUIDE = ROOT / "docs" / "guide.md"
DECIMAL = r"\d+\.\d+"
#: The reports of ``set_deterministic`` and ``check_tpu`` are shown as this release prints them.
IS_SHOWN_RELEASE = tf.__version__.startswith("2.22.")


def assert_same_output(printed, shown):
    """A figure on the edge between two roundings may end in another digit."""
    assert re.sub(DECIMAL, "#", printed) == re.sub(DECIMAL, "#", shown)
    seen, expected = (list(map(float, re.findall(DECIMAL, text))) for text in (printed, shown))
    np.testing.assert_allclose(seen, expected, rtol=0, atol=0.0011)


def readme(names, printed, shown):
    assert_same_output(printed, "".join(shown))


def guide(names, printed, shown):
    assert_same_output(printed, "".join(shown))
    x, inputs = names["x"], tf.keras.Input((5,))
    with tfcompat.strategy_scope():
        model = names["Model"](inputs, tf.keras.layers.Dense(1, kernel_initializer="zeros")(inputs))
        model.compile(tf.keras.optimizers.SGD(0.1))
    tfcompat.fit_dataset(model, x, x[:, :1], batch_size=len(x), verbose=0)
    np.testing.assert_allclose(model.get_weights()[0], 0.2 * x.T @ x[:, :1] / len(x), atol=1e-5)


def checkpoints(names, printed, shown):
    assert_same_output(printed, "".join(shown))
    resumed = shown[0].splitlines()[-1]
    assert f"losses: {resumed}\n" in manual.blocks(GUIDE, "text")[0]
    for model in (names["model"], names["restored"]):
        assert np.array_equal(names["kernel"], model.get_weights()[0])


def reproducibility(names, printed, shown):
    def lines(report):  # What it says of the hash seed depends on how Python was started.
        return [line for line in report.splitlines() if "PYTHONHASHSEED" not in line]

    assert printed.startswith(f"Seed 42 on TensorFlow {tf.__version__}. Applied:")
    if IS_SHOWN_RELEASE:
        assert lines(printed)[1:] == lines(shown[0])[1:]


def tpu(names, printed, shown):
    assert shown[0].partition("Not checked:")[2] in printed
    if IS_SHOWN_RELEASE:
        assert re.sub(r" at .*block_\d+\.py", " at train.py", printed) == shown[0]


CHECKS = {check.__name__: check for check in (readme, guide, checkpoints, reproducibility, tpu)}
#: The scripts there are for the commands. ``tests/tools`` uses them as the pages do.
FOR_COMMANDS = ("upgrading", "migrate")
WITH_CODE = [p for p in manual.PAGES if manual.blocks(p, "python") and p.stem not in FOR_COMMANDS]


def run(page, folder):
    os.chdir(folder)
    module = sys.modules["train"] = types.ModuleType("train")  # check_tpu names modules' lines.
    names, blocks = vars(module), manual.blocks(page, "python")
    if page.stem in ("checkpoints", "tpu"):  # They use the guide's data and model.
        blocks.insert(0, manual.blocks(GUIDE, "python")[0])
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for number, block in enumerate(blocks):
            script = folder / f"block_{number}.py"  # AutoGraph reads files.
            script.write_text(block)
            module.__file__ = str(script)
            exec(compile(block, str(script), "exec"), names)
    CHECKS[page.stem.lower()](names, printed.getvalue(), manual.blocks(page, "text"))


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.stem)
def test_page(fresh, page, tmp_path):
    fresh(run, page, tmp_path)
