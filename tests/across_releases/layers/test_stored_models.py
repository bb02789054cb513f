"""Models with our layers, as version 0.1 saved them on each generation of Keras."""

import numpy as np
import pytest
import tensorflow as tf
from packaging.version import Version

import tfcompat
from tests.support import released
from tests.support.keras import assert_close
from tfcompat._platform.tf import has
from tfcompat.layers import RandomFlip, RandomRotation, UpSampling2D

OURS = {"flip": RandomFlip, "turn": RandomRotation, "grow": UpSampling2D}
#: Keras opens the files of its own generation, if the release that wrote them is no newer.
OPENS = {
    "1.13-layers.h5": not has.keras3,
    "2.8-layers.h5": not has.keras3 and Version(has.tensorflow) >= Version("2.8"),
    "2.22-layers.keras": has.keras3 and Version(has.tensorflow) >= Version("2.22"),
}


@pytest.mark.parametrize("name", OPENS)
def test_it_opens_with_its_settings_and_predicts_as_numpy_does(name):
    if not OPENS[name]:
        pytest.skip("a newer Keras wrote it, or another generation")
    # 1.13 saves a class's bare name, which later releases have given to layers of their own.
    is_ambiguous = name.startswith("1.13") and has.registered_layer_names
    known = {cls.__name__: cls for cls in OURS.values()} if is_ambiguous else None
    model = tf.keras.models.load_model(str(released.FOLDER / name), known, compile=False)
    assert {each: type(model.get_layer(each)) for each in OURS} == OURS
    flip, turn = (model.get_layer(each).get_config() for each in ("flip", "turn"))
    assert (flip["mode"], flip["seed"]) == ("vertical", 1)
    assert (list(turn["factor"]), turn["fill_mode"], turn["seed"]) == ([0.1, 0.2], "wrap", 2)
    x = np.random.RandomState(0).normal(size=(3, 4, 5, 2))
    expected = (x @ released.KERNEL + released.BIAS).repeat(2, axis=1).repeat(3, axis=2)
    assert_close(tfcompat.predict_dataset(model, x), expected)


@pytest.mark.parametrize("name", ["RandomFlip", "RandomRotation", "UpSampling2D"])
def test_the_registered_names(name):
    layer = getattr(tfcompat.layers, name)
    assert tf.keras.utils.get_custom_objects()[f"tfcompat>{name}"] is layer
    assert (layer.__module__, layer.__name__) == ("tfcompat.layers", name)


@pytest.mark.parametrize(
    ("name", "activation"),
    [("2.16-ops.keras", np.square), ("2.15-slope.keras", lambda v: np.clip(v / 6 + 0.5, 0, 1))],
)
def test_a_file_with_a_part_from_a_private_module(name, activation):
    path, x = str(released.FOLDER / name), np.random.RandomState(0).normal(size=(3, 2))
    models = [tfcompat.load_model(path)]
    if has.keras3 and "ops" in name:
        models.append(tf.keras.models.load_model(path))
    for model in models:
        assert_close(model.predict(x, verbose=0), activation(x @ released.KERNEL + released.BIAS))
