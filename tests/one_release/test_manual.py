"""The manual's Python, page by page, run as it stands."""

import contextlib
import io
import os

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import manual, reference

X, Y = reference.data(200)


def build_model():
    inputs = tf.keras.Input((5,))
    model = tf.keras.Model(inputs, tf.keras.layers.Dense(3, activation="softmax")(inputs))
    model.set_weights(reference.initial_weights())
    return model


def readme(names, printed):
    losses = names["history"].history["loss"]
    assert len(losses) == 10 and losses[-1] < losses[0]


def guide(names, printed):
    losses = list(map(float, printed.split()))
    assert len(losses) == 10 and losses[-1] < losses[0]
    inputs = tf.keras.Input((5,))
    with tfcompat.strategy_scope():
        model = names["Model"](inputs, tf.keras.layers.Dense(1, kernel_initializer="zeros")(inputs))
        model.compile(tf.keras.optimizers.SGD(0.1))
    tfcompat.fit_dataset(model, X, X[:, :1], batch_size=len(X), verbose=0)
    np.testing.assert_allclose(model.get_weights()[0], 0.2 * X.T @ X[:, :1] / len(X), atol=1e-5)


def checkpoints(names, printed):
    assert names["epoch"] == 7
    assert np.array_equal(names["kernel"], names["model"].get_weights()[0])


def tpu(names, printed):
    assert "Not checked:" in printed


CHECKS = {"README": readme, "guide": guide, "checkpoints": checkpoints, "tpu": tpu}
#: The script there is one that breaks. ``tests/tools`` runs it as the page does.
WITH_CODE = [p for p in manual.PAGES if manual.blocks(p, "python") and p.stem != "upgrading"]


def run(page, folder):
    os.chdir(folder)
    names = {"tf": tf, "tfcompat": tfcompat, "x": X, "y": Y, "build_model": build_model}
    if page.stem in ("checkpoints", "tpu"):
        names.update(model=build_model(), maker=build_model(), adam=tf.keras.optimizers.Adam())
        names["model"].compile("sgd", "sparse_categorical_crossentropy")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for block in manual.blocks(page, "python"):
            script = folder / f"block_{len(list(folder.iterdir()))}.py"  # AutoGraph reads files.
            script.write_text(block)
            exec(compile(block, str(script), "exec"), names)
    CHECKS[page.stem](names, printed.getvalue())


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.stem)
def test_page(fresh, page, tmp_path):
    fresh(run, page, tmp_path)
