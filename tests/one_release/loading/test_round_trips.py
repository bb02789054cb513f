"""Models that this release saves, and older forms of them, held to plain Keras and NumPy."""

import json

import h5py
import numpy as np
import pytest
import tensorflow as tf

import tfcompat
import tfcompat.layers  # Up to 2.2, its layers then answer to the names of Keras's.
from tests.support import model_files as files
from tests.support import model_zoo as zoo
from tests.support.logs import warnings_in
from tests.support.marks import main_lines, only_on
from tfcompat._loading.operations.layer import StoredOperation
from tfcompat._platform.tf import has

K, L = tf.keras, tf.keras.layers
X = np.random.RandomState(0).rand(4, 3).astype("float32")


@pytest.fixture(autouse=True)
def empty_graph():
    K.backend.clear_session()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("SGD", {"momentum": 0.9}),
        ("Adam", {"amsgrad": True}),
        *(pytest.param(kind, {}, marks=main_lines) for kind in ("Nadam", "Adadelta", "Adamax")),
        *(pytest.param(kind, {}, marks=main_lines) for kind in ("RMSprop", "Adagrad")),
    ],
)
def test_an_optimizer_goes_on(kind, settings, tmp_path, caplog):
    """All weights of a kind have one shape, so a slot in the wrong place would fit."""
    if zoo.LINE < (1, 14):  # Its Nadam reads the step count while another thread adds to it.
        config = tf.ConfigProto(inter_op_parallelism_threads=1, use_per_session_threads=True)
        K.backend.set_session(tf.Session(config=config))
    model = zoo.chain((3,), L.Dense(3, "tanh"), L.Dense(3))
    model.compile(getattr(K.optimizers, kind)(0.1, **settings), "mse")
    for _ in range(3):
        model.train_on_batch(X, X)
    model.save(str(tmp_path / f"model{zoo.SUFFIX}"))
    loaded = tfcompat.load_model(tmp_path / f"model{zoo.SUFFIX}")
    if not has.keras3 and hasattr(model.optimizer, "_u_product"):
        # This Nadam saves no product of momenta, and miscounts it in a way that each trace shifts.
        model.optimizer._u_product_counter, model.train_function = 1, None
        model.optimizer._u_product.assign(np.prod(0.9 - 0.45 * 0.96 ** np.arange(1, 4)))
    for each in (model, loaded):
        each.train_on_batch(X, X)
    assert warnings_in(caplog) == []
    for ours, theirs in zip(loaded.get_weights(), model.get_weights()):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def saved_with_decay(path):
    """One weight at 0, which each step on ``ONE`` moves by the step's rate."""
    model = zoo.chain((1,), L.Dense(1, use_bias=False, kernel_initializer="zeros"))
    model.compile(K.optimizers.SGD(0.5), "mae")
    model.save(str(path))
    with h5py.File(path, "r+") as file:
        training = json.loads(file.attrs["training_config"])
        training["optimizer_config"]["config"]["decay"] = 0.25
        file.attrs["training_config"] = json.dumps(training)
    return path


counts_in_order = pytest.mark.skipif(zoo.LINE < (1, 14), reason="it reads its count in a race")
ONE = {"x": np.ones((1, 1)), "y": np.full((1, 1), 100.0), "verbose": 0}


@counts_in_order
def test_a_callback_sets_the_rate_of_a_loaded_optimizer_that_decays(tmp_path):
    model, rates = tfcompat.load_model(saved_with_decay(tmp_path / "a.h5")), [0.5, 2.0, 1.0]
    schedule = K.callbacks.LearningRateScheduler(lambda epoch: rates[epoch])
    model.fit(**ONE, epochs=3, callbacks=[schedule])
    expected = sum(rate / (1 + 0.25 * step) for step, rate in enumerate(rates))
    np.testing.assert_allclose(model.get_weights()[0], [[expected]], rtol=1e-6)


@counts_in_order
@pytest.mark.parametrize("way", ["plain Keras", "load_model", "checkpoint"])
def test_decay_goes_on_when_the_model_is_saved_again(way, tmp_path):
    first, path = saved_with_decay(tmp_path / "a.h5"), str(tmp_path / f"b{zoo.SUFFIX}")
    model = tfcompat.load_model(first)
    tfcompat.fit_dataset(model, **ONE, epochs=2)
    if way == "checkpoint":
        tfcompat.save_checkpoint(model, path)
        again = tfcompat.load_model(first)
        tfcompat.load_checkpoint(again, path)
    else:
        model.save(path)
        again = (tfcompat if way == "load_model" else K.models).load_model(path)
    for each in (model, again):
        each.fit(**ONE)
        expected = sum(0.5 / (1 + 0.25 * np.arange(3)))
        np.testing.assert_allclose(each.get_weights()[0], [[expected]], rtol=1e-6)


def test_a_lambda_of_this_python_runs_only_with_trust(tmp_path):
    factor, path = 3.0, tmp_path / f"model{zoo.SUFFIX}"
    zoo.chain((3,), L.Lambda(lambda x: tf.square(x) * factor, name="mine")).save(str(path))
    with pytest.raises(tfcompat.ModelFileError, match=r"'mine' \(Lambda\) holds bytecode"):
        tfcompat.load_model(path)
    files.assert_predicts(tfcompat.load_model(path, trust=True), [X], [X**2 * 3])
    replaced = tfcompat.load_model(path, custom_objects={"mine": lambda x: -x})
    files.assert_predicts(replaced, [X], [-X])


@pytest.mark.skipif(not (1, 14) <= zoo.LINE < (2, 13), reason="it saves no such Lambda")
def test_the_lambda_of_inception_resnet_needs_no_trust(tmp_path):
    x, path = L.Input((3,)), tmp_path / "model.h5"
    function = lambda inputs, scale: inputs[0]  # noqa: E731
    function.__module__ = "keras_applications.inception_resnet_v2"
    K.Model(x, L.Lambda(function, arguments={"scale": 0.25})([x, x])).save(str(path))
    files.assert_predicts(tfcompat.load_model(path), [X], [X * 1.25])


@only_on("2.15")
@pytest.mark.skipif(zoo.LINE < (2, 4), reason="it saves no such model")
def test_a_layer_that_nested_models_share_stays_one(tmp_path):
    both = L.Dense(3, name="both")
    path = tmp_path / ("model.keras" if zoo.SUFFIX == ".keras" else "model")
    model = zoo.chain((3,), zoo.chain((3,), both, L.Dense(3)), zoo.chain((3,), L.Dense(3), both))
    model.save(str(path))
    loaded = tfcompat.load_model(path)
    assert loaded.layers[1].get_layer("both") is loaded.layers[2].get_layer("both")
    files.assert_predicts(loaded, [X], [model.predict(X, verbose=0)])


def standalone(path, layer, weights, version="2.0.8"):
    """An ``.h5`` file with one layer, as the standalone Keras wrote it."""
    layer["config"]["name"] = "only"
    with h5py.File(str(path), "w") as file:
        file.attrs["keras_version"], file.attrs["backend"] = np.bytes_(version), b"tensorflow"
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": [layer]})
        group = file.create_group("model_weights/only")
        file["model_weights"].attrs["layer_names"] = [np.bytes_("only")]
        group.attrs["weight_names"] = [np.bytes_(f"only/{name}:0") for name in weights]
        for name, value in weights.items():
            group[f"only/{name}:0"] = value
    return tfcompat.load_model(path)


def recurrent_weights(biases):
    generator = np.random.RandomState(0)
    shapes = {"kernel": (3, 6), "recurrent_kernel": (2, 6), "bias": (6 * biases,)}
    return {name: generator.randn(*shape).astype("float32") for name, shape in shapes.items()}


@main_lines
def test_a_gru_from_before_reset_after(tmp_path):
    weights = recurrent_weights(biases=1)
    config = {"units": 2, "batch_input_shape": [None, 4, 3], "recurrent_activation": "hard_sigmoid"}
    model = standalone(tmp_path / "a", {"class_name": "GRU", "config": config}, weights)
    kernel, recurrent, bias = weights.values()
    state = np.zeros(2)
    for row in X:
        own = row @ kernel + bias
        update, reset = np.split(np.clip(0.2 * (own + state @ recurrent)[:4] + 0.5, 0, 1), 2)
        state = update * state + (1 - update) * np.tanh(own[4:] + reset * state @ recurrent[:, 4:])
    files.assert_predicts(model, [X[None]], [state[None]])


@main_lines
@pytest.mark.skipif(
    zoo.LINE >= (2, 16), reason="the reference is Keras 2's reading of such weights"
)
def test_a_layer_that_only_ran_on_cudnn(tmp_path):
    config = {"units": 2, "batch_input_shape": [None, 4, 3]}
    layer = {"class_name": "CuDNNGRU", "config": config}
    model = standalone(tmp_path / "a.h5", layer, recurrent_weights(biases=2), "2.2.4")
    plain = zoo.chain((4, 3), L.GRU(2, reset_after=True, recurrent_activation="sigmoid"))
    plain.load_weights(str(tmp_path / "a.h5"))
    files.assert_predicts(model, [X[None]], [plain.predict(X[None], verbose=0)])


def test_the_standalone_keras_upsampled_from_the_corners(tmp_path):
    config = {"size": [1, 2], "interpolation": "bilinear", "batch_input_shape": [None, 1, 2, 1]}
    model = standalone(
        tmp_path / "a", {"class_name": "UpSampling2D", "config": config}, {}, "2.2.4"
    )
    image, expected = (np.float32(v).reshape(1, 1, -1, 1) for v in ([0, 4], [0, 2, 4, 4]))
    files.assert_predicts(model, [image], [expected])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"kernel": (3, 2)}, "has 2 weights, but the file has 1"),
        ({"kernel": (3, 2), "bias": (2,), "gain": (2,)}, "has 2 weights, but the file has 3"),
        ({"kernel": (2, 3), "bias": (2,)}, r"has kernel of the shape .* has \(2, 3\)"),
    ],
)
def test_no_weight_is_left_out_or_over(weights, message, tmp_path):
    layer = {"class_name": "Dense", "config": {"units": 2, "batch_input_shape": [None, 3]}}
    with pytest.raises(tfcompat.ModelFileError, match=message):
        standalone(tmp_path / "a", layer, {name: np.ones(shape) for name, shape in weights.items()})


def test_an_op_layer_of_a_later_format_is_refused():
    config = StoredOperation("tf.math.abs", '[[{"$tensor": 0}], {}]').get_config()
    assert StoredOperation.from_config(config).get_config()["version"] == 1
    with pytest.raises(tfcompat.ModelFileError, match="Upgrade tfcompat"):
        StoredOperation(**{**config, "version": 2})
