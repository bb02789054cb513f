"""What preprocessing layers have learnt comes back with the weights."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.keras import layers
from tests.support.vocabularies import OTHER_TEXTS, TEXTS, WORDS, layer_class, reader
from tfcompat import CheckpointError, load_checkpoint, save_checkpoint

pytestmark = pytest.mark.skipif(not layer_class("TextVectorization"), reason="it came with 2.1")
has_lookups = pytest.mark.skipif(not layer_class("StringLookup"), reason="they came with 2.3")
QUERY = np.array([["oak elm ash fir"]])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


def adapted(name, data, **options):
    layer = layer_class(name)(**options)
    layer.adapt(data)
    return layer


@pytest.mark.parametrize("texts", [OTHER_TEXTS, None])
def test_compiled_steps_get_the_saved_words(texts, path):
    save_checkpoint(reader(TEXTS), path)
    model = reader(texts)
    predictors = [lambda: tfcompat.predict_dataset(model, QUERY)]
    predictors += [lambda: model.predict_on_batch(tf.constant(QUERY))]
    if texts is not None:
        assert all(np.ravel(predict()).tolist() == [4, 3, 2, 1] for predict in predictors)
    load_checkpoint(model, path)
    assert all(np.ravel(predict()).tolist() == [2, 3, 4, 1] for predict in predictors)


@has_lookups
def test_odd_strings_and_large_integers(path):
    numbers = [2**62 + 1, -7, 2**62]
    words = tf.constant([word for count, word in enumerate(WORDS, 1) for _ in range(count)])
    lookup = layer_class("StringLookup")
    saved = {
        "words": lookup(vocabulary=["a", "b", "c", "d"]),
        "numbers": layer_class("IntegerLookup")(vocabulary=numbers),
        "back": lookup(vocabulary=["a", "b"], invert=True),
    }
    if hasattr(saved["words"], "lookup_table"):  # Earlier releases cannot take such strings.
        saved["words"] = adapted("StringLookup", words)
    loaded = {
        "words": lookup(vocabulary=["x"]),
        "numbers": layer_class("IntegerLookup")(),
        "back": lookup(vocabulary=["b", "c", "a"], invert=True),
    }
    save_checkpoint(saved, path)
    load_checkpoint(loaded, path)
    queries = {"words": [*WORDS, b"end", b"x", b"c"], "numbers": numbers, "back": [2, 3]}
    for name, query in queries.items():
        query = tf.constant([query], tf.string if name == "words" else tf.int64)
        assert loaded[name](query).numpy().tolist() == saved[name](query).numpy().tolist()


@pytest.mark.parametrize("options", [{}, {"max_tokens": 7, "pad_to_max_tokens": True}])
def test_idf_weights(options, path):
    if not (options or layer_class("StringLookup")):
        pytest.skip("the first releases of the layer cannot be called without padding")
    mode = "tf_idf" if hasattr(layers, "TextVectorization") else "tf-idf"
    options = {"output_mode": mode, "pad_to_max_tokens": False, **options}
    saved, loaded = (adapted("TextVectorization", t, **options) for t in (TEXTS, OTHER_TEXTS))
    query = tf.constant([["oak oak elm fir"]])
    try:
        before = loaded(query)
    except tf.errors.InvalidArgumentError:
        pytest.skip("this release's adapt does not pad the idf weights")
    assert not np.allclose(before, saved(query))
    save_checkpoint(saved, path)
    load_checkpoint(loaded, path)
    np.testing.assert_array_equal(loaded(query), saved(query))


@pytest.mark.parametrize("name", ["Normalization", "Discretization"])
def test_adapted_numbers(name, path):
    if name == "Discretization" and not hasattr(layers, name):
        pytest.skip("it adapts from 2.6")
    options = {"num_bins": 4} if name == "Discretization" else {}
    x = np.arange(12, dtype="float32")[:, None]

    def build(data):
        start = tf.keras.Input((1,))
        return tf.keras.Model(start, adapted(name, data, **options)(start))

    saved, loaded = build(x), build(x * 9)
    assert not np.allclose(tfcompat.predict_dataset(loaded, x), saved(x))
    save_checkpoint(saved, path)
    load_checkpoint(loaded, path)
    np.testing.assert_allclose(tfcompat.predict_dataset(loaded, x), saved(x), atol=1e-6)


@has_lookups
def test_a_layer_that_cannot_take_it_changes_nothing(path):
    lookup, number = layer_class("StringLookup"), tf.Variable(1.0)
    save_checkpoint({"number": tf.Variable(2.0), "words": lookup(vocabulary=list("abcd"))}, path)
    for layer, message in [
        (lookup(num_oov_indices=2), "the same mask_token and num_oov_indices"),
        (lookup(max_tokens=3), "max_tokens=3 leaves no room"),
        (layer_class("IntegerLookup")(), "integers.*but the file of.*strings"),
    ]:
        with pytest.raises(CheckpointError, match=message):
            load_checkpoint({"number": number, "words": layer}, path)
    assert number.numpy() == 1


def test_version_1_opens_with_a_warning(path, caplog):
    weights = {"layers/0/0": {"layer": "Embedding", "array": "0/table"}}
    entry = {"kind": "model", "weights": weights, "optimizers": {}, "augmentations": []}
    manifest = {"format": "tfcompat checkpoint", "version": 1, "random": None}
    arrays = {"manifest": json.dumps({**manifest, "entries": {"model": entry}})}
    with open(path, "wb") as file:
        np.savez(file, **arrays, **{"0/table": -np.arange(5, dtype="float32")[:, None]})
    model = reader(TEXTS)
    load_checkpoint(model, path)
    assert np.ravel(model(tf.constant(QUERY))).tolist() == [-2, -3, -4, -1]
    assert "holds no vocabulary for the layer" in caplog.text
