"""A model with vocabularies. Running this module writes this release's as a fixture."""

import os

import numpy as np
import tensorflow as tf

import tfcompat
from tests.support.keras import layers
from tests.support.saved_runs import FIXTURES

WORDS = [b"oak", b"\xff\xfe", b"end\x00", "\u00e9\n\U0001f333".encode()]
TEXTS = np.array([["oak oak oak elm"], ["elm ash oak"], ["oak"]])
OTHER_TEXTS = np.array([["ash ash ash"], ["ash elm"], ["elm oak ash"]])


def layer_class(name):
    """``None`` where the release has no such layer."""
    experimental = getattr(getattr(layers, "experimental", None), "preprocessing", None)
    return getattr(layers, name, None) or getattr(experimental, name, None)


def reader(texts):
    """Its embedding gives each word its index."""
    vectorize = layer_class("TextVectorization")(output_sequence_length=4)
    if texts is not None:
        vectorize.adapt(texts)
    start = tf.keras.Input((1,), dtype="string")
    embedding = layers.Embedding(5, 1)
    model = tf.keras.Model(start, layers.Reshape((4,))(embedding(vectorize(start))))
    embedding.set_weights([np.arange(5.0)[:, None]])
    return model


def main():
    path = FIXTURES / f"{os.environ['TFCOMPAT_RELEASE']}-words.npz"
    model = reader(TEXTS)
    model.compile(tf.keras.optimizers.Adam(1e-9), "mse")
    tfcompat.fit_dataset(model, TEXTS, np.zeros((3, 4)), epochs=2, checkpoint=path, verbose=0)


if __name__ == "__main__":
    main()
