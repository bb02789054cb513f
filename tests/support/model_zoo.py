"""Models as plain Keras saves them, with its predictions and the result of one more training step.

``python -m tests.support.model_zoo FOLDER [NAME...]`` writes them on the running release.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

K, L = tf.keras, tf.keras.layers
LINE = tuple(int(part) for part in tf.__version__.split(".")[:2])
SUFFIX = ".keras" if LINE >= (2, 13) else ".h5"
WORDS = np.array([["the cat sat"], ["a dog, the Dog"], ["unknown cat"]], dtype=object)


class Gate(L.Layer):
    """Its weights are made in another order than Keras lists them, and have one shape."""

    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = units
        self.second, self.first = L.Dense(units), L.Dense(units, activation="tanh")

    def build(self, shape):
        self.shift = self.add_weight(name="shift", shape=(self.units,), trainable=False)
        self.scale = self.add_weight(name="scale", shape=(self.units,))
        super().build(shape)

    def call(self, x):
        return self.first(x) * self.scale + self.second(x) * 3 + self.shift

    def get_config(self):
        return {**super().get_config(), "units": self.units}


def chain(shape, *layers, dtype=None):
    x = start = L.Input(shape, dtype=dtype)
    for layer in layers:
        x = layer(x)
    return K.Model(start, x)


def classic():
    """What changed its meaning or its name, in a Sequential with a frozen layer."""
    return K.Sequential(
        [
            L.DepthwiseConv2D(3, input_shape=(8, 8, 2), depthwise_regularizer=K.regularizers.l2()),
            L.SeparableConv2D(3, 3, depthwise_constraint=K.constraints.MaxNorm(5)),
            L.BatchNormalization(trainable=False),
            L.Conv2DTranspose(2, 3, activation="hard_sigmoid"),
            L.LeakyReLU(0.1),
            L.ZeroPadding2D(((1, 0), (0, 1))),
            L.PReLU(shared_axes=[1, 2]),
            L.UpSampling2D(interpolation="bilinear" if LINE > (1, 13) else "nearest"),
            L.MaxPooling2D(),
            L.Flatten(),
            L.Dense(2, kernel_initializer="he_normal"),
        ]
    )


def recurrent():
    words = L.Input((5,))
    x = L.Embedding(9, 3, mask_zero=True)(words)
    x = L.Bidirectional(L.GRU(3, return_sequences=True))(x)
    x, *state = L.LSTM(3, return_sequences=True, return_state=True)(x)
    x = L.LSTM(3, return_sequences=True)(x, initial_state=state)
    x = L.TimeDistributed(L.Dense(3))(x)
    return K.Model(
        words, L.RNN([L.SimpleRNNCell(2), L.GRUCell(2)][: 1 if LINE == (2, 1) else 2])(x)
    )


def shared():
    """Nested models that are called twice, and a layer that two levels share."""
    both = L.Dense(3, activation="tanh")
    tower = K.Sequential([L.Dense(3, "tanh", input_shape=(3,)), L.BatchNormalization()])
    inner = chain((3,), L.Dense(3, "tanh"), L.BatchNormalization(), L.Dense(3))
    inner.layers[1].trainable = False
    a, b = L.Input((3,), name="a"), L.Input((3,), name="b")
    x = L.Concatenate()([inner(tower(both(a))), inner(tower(both(both(b))))])
    return K.Model([a, b], [L.Dense(1, name="one")(x), L.Dense(2, name="two")(x)])


def operators():
    x = L.Input((4, 3))
    y = L.Dense(3)((x / 2.0 - 1.0)[:, 0] * x[:, -1] + np.array([1, 2, 3], "float32"))
    if LINE >= (2, 16):
        ops = K.ops
        y = ops.concatenate([ops.tanh(y), ops.mean(x[..., ::2], axis=1)], axis=-1)
        return K.Model(x, ops.reshape(ops.expand_dims(2 - y, 1), (-1, 5)))
    y = tf.concat([tf.tanh(y), tf.reduce_mean(x[:, :, ::2], axis=1)], axis=-1)
    if LINE < (2, 8):  # They cannot save, or cannot follow, a shape that is computed.
        return K.Model(x, tf.reshape(tf.expand_dims(2 - y, 1), (-1, 5)))
    size = tf.shape(y)
    return K.Model(x, L.Dense(2)(tf.reshape(tf.expand_dims(2 - y, 1), (size[0], size[1]))))


def attention():
    x = L.Input((5, 4))
    y = L.MultiHeadAttention(2, 2)(x, L.Dense(4)(x))
    return K.Model(x, L.Attention(use_scale=True)([L.LayerNormalization()(y), x]))


def preprocessing():
    normalization, bins = L.Normalization(), L.Discretization(num_bins=3)
    data = np.random.RandomState(0).rand(20, 3) * 4
    normalization.adapt(data)
    bins.adapt(data)
    x = L.Input((3,))
    binned = L.Flatten()(L.Embedding(3, 2)(bins(x)))
    scaled = normalization(L.Rescaling(0.5)(x))
    return K.Model(x, L.Dense(2)(L.Concatenate()([binned, scaled])))


def text():
    counts, indices = L.TextVectorization(output_mode="tf_idf"), L.TextVectorization()
    for layer in (counts, indices):
        layer.adapt(["the cat sat", "the dog sat down", "a café"])
    lookup = L.StringLookup(vocabulary=["the cat sat", "b"], output_mode="one_hot")
    x = L.Input((1,), dtype="string")
    embedded = L.GlobalAveragePooling1D()(L.Embedding(12, 2)(indices(x)))
    found = L.Dense(2)(L.Flatten()(lookup(x)))
    counted = L.Flatten()(counts(x)) if LINE >= (2, 16) else counts(x)
    return K.Model(x, L.Dense(2)(L.Concatenate()([embedded, counted, found])))


def custom():
    return chain((3,), Gate(3), Gate(3))


def with_lambda():
    return chain((3,), L.Lambda(lambda x: x * 2 + 1, name="double"), L.Dense(2))


def mixed():
    half = L.Dense(4, dtype=K.mixed_precision.Policy("mixed_float16"))
    return chain((3,), half, L.Activation("linear", dtype="float32"), L.Dense(1))


def deferred():
    return K.Sequential([L.Dense(4, activation="relu"), L.Dense(1)])


#: For each model, the first line that has it.
ZOO = {
    classic: (1, 13),
    recurrent: (1, 13),
    shared: (1, 13),
    with_lambda: (1, 13),
    operators: (1, 15),
    custom: (1, 15),
    deferred: (1, 15),
    attention: (2, 4),
    mixed: (2, 4),
    preprocessing: (2, 6),
    text: (2, 6),
}


def as_list(value):
    return list(value) if isinstance(value, (list, tuple)) else [value]


def inputs_for(model, rng):
    if not model.built:
        return [rng.rand(3, 3).astype("float32")]
    if "string" in str(model.inputs[0].dtype):
        return [WORDS]
    shapes = [tuple(tf.TensorShape(each.shape).as_list()[1:]) for each in model.inputs]
    return [(rng.rand(3, *shape) * 4).astype("float32") for shape in shapes]


def fed(arrays):
    arrays = [tf.constant(each) if each.dtype.kind in "OU" else each for each in arrays]
    return arrays if len(arrays) > 1 else arrays[0]


def write(build, folder):
    """Save a model that has been trained for a step, in each format that this release has."""
    K.backend.clear_session()
    model, rng = build(), np.random.RandomState(0)
    x = inputs_for(model, rng)
    y = [rng.rand(*each.shape) for each in as_list(model.predict(fed(x), verbose=0))]
    if build not in (text, preprocessing):
        model.set_weights([w + rng.rand(*w.shape) * 0.3 for w in model.get_weights()])
    metrics = {"one": ["mae"], "two": ["mse"]} if build is shared else ["mae"]
    model.compile(K.optimizers.Adam(0.01), "mse", metrics=metrics)
    model.train_on_batch(fed(x), fed(y))
    stem = "{}/{}-{}.{}".format(folder, build.__name__, *LINE)
    suffixes = [".h5"] * (build is not text) + [".savedmodel"] * ((2, 0) <= LINE < (2, 16))
    for suffix in suffixes + [".keras"] * (LINE >= (2, 13)):
        model.save(stem + suffix)
    before = as_list(model.predict(fed(x), verbose=0))
    model.train_on_batch(fed(x), fed(y))
    after = as_list(model.predict(fed(x), verbose=0))
    x = [each.astype(str) if each.dtype == object else each for each in x]
    parts = {"x": x, "y": y, "before": before, "after": after}
    np.savez(stem + ".npz", **{f"{k}{i}": a for k in parts for i, a in enumerate(parts[k])})


def recorded(path):
    """The inputs, the targets, and the predictions before and after a step, for a saved file."""
    with np.load(str(Path(path).with_suffix(".npz"))) as file:
        parts = ("x", "y", "before", "after")
        return [[file[k] for k in sorted(file.files) if k[:-1] == part] for part in parts]


if __name__ == "__main__":
    for build, since in ZOO.items():
        if since <= LINE and build.__name__ in (sys.argv[2:] or [build.__name__]):
            write(build, sys.argv[1])
