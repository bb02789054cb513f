"""Runs with a vocabulary that other releases wrote, in version 2 of the format."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.keras import fit
from tests.support.saved_runs import FIXTURES
from tests.support.vocabularies import OTHER_TEXTS, TEXTS, layer_class, reader


@pytest.mark.skipif(not layer_class("TextVectorization"), reason="it came with 2.1")
@pytest.mark.parametrize("writer", ["2.4", "2.22"])
def test_a_run_goes_on_with_its_own_words(writer, tmp_path, caplog):
    path = shutil.copy(str(FIXTURES / f"{writer}-words.npz"), str(tmp_path))
    model = reader(OTHER_TEXTS)
    model.compile(tf.keras.optimizers.Adam(1e-9), "mse")
    assert fit(model, TEXTS, np.zeros((3, 4)), epochs=3, checkpoint=path).epoch == [0, 1, 2]
    found = tfcompat.predict_dataset(model, np.array([["oak elm ash fir"]]))
    np.testing.assert_allclose(found, [[2, 3, 4, 1]], atol=1e-5)
    assert "stage" not in caplog.text
