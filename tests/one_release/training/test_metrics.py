"""Metrics are those of the values that they get, and count real tokens only."""

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import fit, layers, scope
from tfcompat._platform.tf import has

X, Y = reference.data(24)
ACCURACY = reference.scores(reference.initial_weights(), X, Y)["accuracy"]


class OwnLoss(tf.keras.Model):
    """As in transformers: the model makes its loss, and hands it to ``compiled_loss`` twice."""

    def test_step(self, data):
        x, y = data
        logits = self(x)
        own = tf.reduce_mean(tf.keras.losses.sparse_categorical_crossentropy(y, logits))[None]
        self.compiled_loss(own, own)
        self.score(y, logits)
        return {metric.name: metric.result() for metric in self.metrics}

    def score(self, y, logits):
        self.compiled_metrics.update_state(y, logits)


class OneByOne(OwnLoss):
    def score(self, y, logits):
        for metric in self.metrics:
            if metric.name != "loss":
                metric.update_state(y, logits)


class ListsFirst(OwnLoss):
    def score(self, y, logits):
        assert self.metrics
        self.compiled_metrics.update_state(y, logits)


@pytest.mark.parametrize("cls", [OwnLoss, OneByOne, ListsFirst])
def test_accuracy_beside_a_loss_of_the_models_own(cls):
    with scope(2):
        x = tf.keras.Input((5,))
        model = cls(x, layers.Dense(3, activation="softmax")(x))
        model.compile("sgd", lambda y, y_pred: y_pred, metrics=["accuracy"])
    model.set_weights(reference.initial_weights())
    assert tfcompat.evaluate_dataset(model, X, Y)["accuracy"] == pytest.approx(ACCURACY)


def test_a_tiny_transformers_model():
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 9, "hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1}
    config = transformers.BertConfig(
        num_hidden_layers=1, hidden_dropout_prob=0, attention_probs_dropout_prob=0, **sizes
    )
    with scope():
        model = transformers.TFBertForSequenceClassification(config)
        model.compile(tf.keras.optimizers.SGD(0.0), metrics=["accuracy"])
    x, y = {"input_ids": np.random.RandomState(0).randint(9, size=(16, 5))}, np.arange(16) % 2
    logits = model(x).logits.numpy()
    expected = (logits.argmax(-1) == y).mean()
    loss = np.mean(np.log(np.exp(logits).sum(-1)) - logits[np.arange(16), y])
    history = fit(model, x, y, batch_size=8, validation_data=(x, y)).history
    assert history["accuracy"] == history["val_accuracy"] == [expected] and expected < 1
    assert history["loss"] == [pytest.approx(loss, 1e-4)]


def padded_batches():
    random = np.random.RandomState(0)
    words = [
        random.randint(1, 9, (4, n)) * (np.arange(n) < random.randint(1, n, (4, 1)))
        for n in (3, 30, 6)
    ]
    return words, [random.randint(2, size=(*each.shape, 1)) for each in words]


@pytest.mark.parametrize("how", ["mask", "lstm", "sample_weight"])
def test_only_real_tokens_count_in_batches_of_different_lengths(how):
    tfcompat.set_deterministic(1, ops=False)
    with scope(2 if how == "mask" else 1):
        x = tf.keras.Input((None,), dtype="int32")
        hidden = layers.Embedding(9, 2, mask_zero=how != "sample_weight")(x)
        if how == "lstm":
            hidden = layers.LSTM(2, "tanh", "sigmoid", return_sequences=True)(hidden)
        model = tf.keras.Model(x, layers.Dense(1, activation="sigmoid")(hidden))
        metrics = ["binary_accuracy", tf.keras.metrics.TruePositives(name="hits")]
        by_weight = how == "sample_weight"
        temporal = {"sample_weight_mode": "temporal"} if by_weight and not has.train_step else {}
        model.compile(
            "sgd",
            "binary_crossentropy",
            **{"weighted_" * by_weight + "metrics": metrics},
            **temporal,
        )
    random = np.random.RandomState(3)
    model.set_weights([random.normal(size=each.shape) for each in model.get_weights()])
    words, tags = padded_batches()
    guesses = [tfcompat.predict_dataset(model, each) > 0.5 for each in words]
    guess, tag = (
        np.concatenate([v[w > 0] for v, w in zip(each, words)]) for each in (guesses, tags)
    )
    weights = [[each > 0 for each in words]] * by_weight
    scores = tfcompat.evaluate_dataset(model, zip(words, tags, *weights))
    assert scores["binary_accuracy"] == pytest.approx((guess == tag).mean())
    hits = scores.get("weighted_hits", scores.get("hits"))  # The compile of 1.14 renames it.
    assert hits == (guess & (tag == 1)).sum()
