"""``tfcompat.layers``, against SciPy and NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

import tfcompat
from tests.support.keras import FEW, assert_close, fit, layers, scope
from tfcompat._platform.tf import has
from tfcompat.layers import RandomFlip, RandomRotation

RANDOM = np.random.RandomState(0)
IMAGES = RANDOM.uniform(size=(4, 7, 10, 2)).astype("float32")
MASKS = RANDOM.randint(300, size=(4, 7, 10))
SCIPY_MODES = {
    "reflect": "reflect",
    "constant": "grid-constant",
    "wrap": "grid-wrap",
    "nearest": "nearest",
}
#: Each pixel holds its own coordinates, so the result shows how it was turned.
GRID = np.moveaxis(np.mgrid[-2:3, -2:3], 0, -1).astype("float32")


def apply(layer, *batch, replicas=1, training=True):
    def step(*parts):
        return layer(parts if parts[1:] else parts[0], training=training)

    with scope(replicas):
        result = tfcompat.run_replica(step, batch=batch, reduce="concat")
    return [np.asarray(each) for each in result] if batch[1:] else np.asarray(result)


def turns_of(grids):
    """The pixel right of the centre was taken from (sin, cos) of the angle."""
    return np.arctan2(grids[:, 2, 3, 0], grids[:, 2, 3, 1]) / (2 * np.pi)


def grids(count):
    return np.tile(GRID, (count, 1, 1, 1))


def test_exports():
    assert tfcompat.layers.__all__ == ["RandomFlip", "RandomRotation", "UpSampling2D"]
    assert {name for name in vars(tfcompat) if name[0].isalpha()} == {*tfcompat.__all__, "layers"}


@pytest.mark.parametrize("mode", SCIPY_MODES)
def test_rotation_matches_scipy(mode):
    layer = RandomRotation((0.11, 0.11), mode, fill_value=0.5, mask_fill_value=255)
    images, masks = apply(layer, IMAGES, MASKS)
    settings = {"angle": 0.11 * 360, "axes": (1, 2), "reshape": False, "mode": SCIPY_MODES[mode]}
    assert_close(images, ndimage.rotate(IMAGES, order=1, cval=0.5, **settings))
    assert masks.dtype == MASKS.dtype
    assert (masks == ndimage.rotate(MASKS, order=0, cval=255, **settings)).all()


def test_other_layouts():
    first = RandomRotation((0.11, 0.11), interpolation="nearest", data_format="channels_first")
    expected = ndimage.rotate(IMAGES, 0.11 * 360, (1, 2), reshape=False, order=0, mode="reflect")
    moved = np.moveaxis(IMAGES, -1, 1)
    assert_close(apply(first, moved, moved), [np.moveaxis(expected, -1, 1)] * 2)

    def one_example(image):
        result = first(
            {"images": image, "segmentation_masks": image[0], "labels": image}, training=True
        )
        return [result[key] for key in ("images", "segmentation_masks", "labels")]

    with scope():
        results = tfcompat.run_replica(one_example, (moved[0],), reduce="sum")
    assert_close(results, [np.moveaxis(expected[0], -1, 0), expected[0, ..., 0], moved[0]])


@pytest.mark.parametrize(
    ("mode", "axes"),
    [
        ("horizontal", [(), (1,)]),
        ("vertical", [(), (0,)]),
        ("horizontal_and_vertical", [(), (0,), (1,), (0, 1)]),
    ],
)
def test_flips_are_equally_likely_and_shared_with_the_mask(mode, axes):
    images, masks = apply(RandomFlip(mode, seed=1), grids(2000), (grids(2000) + 2).astype("uint8"))
    assert masks.dtype == np.uint8 and (masks == images + 2).all()
    shares = [(images == np.flip(GRID, each)).all(axis=(1, 2, 3)).mean() for each in axes]
    assert sum(shares) == pytest.approx(1) and np.allclose(shares, 1 / len(axes), atol=0.04)


def test_angles_are_uniform_and_shared_with_the_mask():
    images, masks = apply(RandomRotation((-0.1, 0.3), seed=1), grids(2000), grids(2000))
    turns = turns_of(images)
    assert np.abs(np.sort(turns) - np.linspace(-0.1, 0.3, 2000)).max() < 0.015
    assert abs(np.corrcoef(turns[1:], turns[:-1])[0, 1]) < 0.07
    assert (masks[:, 2, 3] == np.round(images[:, 2, 3])).all()


def draws(seed, replicas):
    tfcompat.set_deterministic(seed, ops=False)
    with scope(replicas):
        pair = RandomRotation(0.4), RandomRotation(0.4)
    calls = [(pair[0], 7), (pair[0], 1), (pair[0], 7), (pair[1], 7)]
    return np.concatenate([turns_of(apply(one, grids(n), replicas=replicas)) for one, n in calls])


def draws_by_seed():
    tfcompat.get_strategy("cpu", replicas=FEW)
    return draws(1, 1), draws(1, FEW), draws(2, 1)


def test_draws_differ_between_examples_steps_and_layers_and_follow_the_seed(fresh):
    one, several, other = fresh(draws_by_seed)
    assert len(set(np.round([*one, *other], 6))) == 44
    assert_close(several, one)


def test_only_training_augments(tmp_path):
    x = tf.keras.Input((5, 5, 2))
    augmented = RandomRotation([0.1, 0.2], "wrap", seed=3)(RandomFlip("vertical")(x))
    model = tf.keras.Model(
        x, layers.Conv2D(2, 1, kernel_initializer="zeros", trainable=False)(augmented)
    )
    model.set_weights([np.eye(2)[None, None], np.zeros(2)])  # Ours have none.
    model.compile("sgd", "mse")
    assert_close(apply(model, grids(4), training=False), grids(4))
    assert_close(model.predict(grids(4), verbose=0), grids(4))
    assert tfcompat.evaluate_dataset(model, grids(4), grids(4))["loss"] == 0
    assert fit(model, grids(4), grids(4)).history["loss"][0] > 0.5
    assert model.fit(grids(4), grids(4), verbose=0).history["loss"][0] > 0.5

    for name in (
        ["model.h5", "model.keras"] if has.keras3 else ["model.h5"] + ["saved"] * has.train_step
    ):
        model.save(str(tmp_path / name))
        loaded = tf.keras.models.load_model(str(tmp_path / name), compile=False)
        for new, old in zip(loaded.layers[1:3], model.layers[1:3]):
            assert type(new) is type(old) and new.get_config() == old.get_config()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RandomFlip("diagonal"), "mode must be"),
        (lambda: RandomFlip(seed=1.5), "seed must be"),
        (lambda: RandomRotation((0.2, 0.1)), "rising order"),
        (lambda: RandomRotation(0.1, "mirror"), "fill_mode must be"),
        (lambda: apply(RandomFlip(), IMAGES[:, 0, 0]), "need 4 axes"),
        (lambda: apply(RandomFlip(), IMAGES, MASKS[:, 1:]), "do not fit"),
        (lambda: apply(RandomFlip(), IMAGES, MASKS, MASKS), "not 3 values"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(tfcompat.InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("size", "layout"),
    [(2, "channels_last"), ((1, 3), "channels_last"), ((3, 2), "channels_first")],
)
def test_upsampling_equals_kerass_in_value_and_gradient(size, layout):
    ours, theirs = (home.UpSampling2D(size, layout) for home in (tfcompat.layers, tf.keras.layers))
    kinds = set()

    def step(x):
        results = []
        for layer in (ours, theirs):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = layer(x)
                total = y * tf.reshape(tf.range(tf.cast(tf.size(y), y.dtype)), tf.shape(y))
            results.append([y, tape.gradient(total, x)])
            if layer is ours:
                kinds.update(op.type for op in x.graph.get_operations())
        return results

    images = np.random.RandomState(0).normal(size=(2, 3, 4, 5))
    with scope():
        found, expected = tfcompat.run_replica(step, (images,), reduce="sum")
    assert_close(list(map(np.asarray, found)), list(map(np.asarray, expected)), 0)
    assert "Pack" in kinds and not any("Resize" in kind or "Segment" in kind for kind in kinds)


def test_upsampling_compiles_serialises_and_takes_any_size(tmp_path):
    x = tf.keras.Input((None, None, 1))
    with scope():
        hidden = tfcompat.layers.UpSampling2D((2, 3))(tf.keras.layers.Conv2D(2, 1)(x))
        model = tf.keras.Model(x, hidden)
        model.compile("sgd", "mean_squared_error")
    images = np.ones((8, 2, 2, 1))
    assert tuple(model.output_shape) == (None, None, None, 2)
    assert tfcompat.check_tpu(model, images, np.ones((8, 4, 6, 2))).ok
    path = str(tmp_path / ("model.keras" if has.keras3 else "model.h5"))
    model.save(path)
    assert tfcompat.predict_dataset(tf.keras.models.load_model(path), images).shape == (8, 4, 6, 2)
    if has.config_api:  # Keras's own layer of that name still loads as itself.
        theirs = tf.keras.layers.serialize(tf.keras.layers.UpSampling2D(interpolation="bilinear"))
        assert type(tf.keras.layers.deserialize(theirs)) is tf.keras.layers.UpSampling2D
    for arguments in ({"size": 0}, {"size": (2, 2, 2)}, {"interpolation": "bilinear"}):
        with pytest.raises(tfcompat.InputError, match=next(iter(arguments))):
            tfcompat.layers.UpSampling2D(**arguments)
