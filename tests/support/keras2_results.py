"""Programs that also run on plain Keras 3, or nearly, but give other numbers or names there.

``python -m tests.support.keras2_results`` on TensorFlow 2.15 runs them without tfcompat, and wrote
``fixtures/keras2/2.15``: their results, and two checkpoints.
"""

import json
import os
import tempfile

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

from tests.support.keras2_programs import QUIET, STORED, X, Y, filled, line

FOLDER = STORED / "2.15"
LABELS = np.array([0, 2, 1, 1, 0, 2, 2, 1])
TOKENS = np.array([[1, 1, 2], [3, 1, 0], [2, 0, 0], [4, 4, 4]] * 2)
ROW_WEIGHTS = np.linspace(0.5, 2, 8).astype("float32")
IMAGES = np.random.RandomState(2).normal(size=(8, 3, 3, 2)).astype("float32")


def scores(model, *data, **kwargs):
    values = model.evaluate(*data, verbose=0, **{"batch_size": 5, **kwargs})
    return values, model.metrics_names


class Block(layers.Layer):
    def build(self, shapes):
        self.inner = layers.Dense(sum(shape.as_list()[-1] for shape in shapes))
        self.norm = layers.BatchNormalization()
        self.last = layers.Dense(2)
        self.last.build(shapes[0][:-1].concatenate(self.inner.units))

    def call(self, parts):
        return self.last(self.norm(self.inner(tf.concat(parts, -1))))

    def compute_output_shape(self, shapes):
        return shapes[0]  # Keras 2 never asks, so nobody noticed that this is wrong.


class Gate(layers.Layer):
    def build(self, shape):
        self.inner = layers.Dense(len(shape))

    def call(self, inputs):
        if tf.reduce_sum(inputs) > 0:
            inputs = -inputs
        return self.inner(inputs)

    def compute_output_shape(self, shape):
        return shape


class Shifted(keras.Model):
    def __init__(self):
        super().__init__()
        self.shift = self.add_weight(name="shift", shape=(2,))
        self.dense = layers.Dense(2)

    def call(self, inputs):
        result = self.dense(tf.cast(inputs["ids"], "float32")) + self.shift
        return [result, {"sum": tf.reduce_sum(result, 1, keepdims=True)}]


def layers_made_in_build():
    inputs = [keras.Input((3,)), keras.Input((1,))]
    model = keras.Model(inputs, Block()(inputs))
    steps = keras.Sequential([keras.Input((3, 2)), layers.TimeDistributed(Gate())])
    own = Shifted()
    own({"ids": TOKENS})
    shapes = [[list(w.shape) for w in each.weights] for each in (model, steps, own)]
    gate = filled(keras.Sequential([keras.Input((3,)), Gate()]))
    return shapes, model.output_shape[1:], gate.predict(X, batch_size=2, verbose=0)


def several_outputs():
    x = keras.Input((3,))
    outputs = [layers.Dense(1, name="z")(x), layers.Dense(3, "softmax", name="a")(x)]
    model = filled(keras.Model(x, outputs))
    losses = ["mse", "sparse_categorical_crossentropy"]
    model.compile("sgd", losses, ["mae", keras.metrics.MeanSquaredError()], [2, 1], ["mae"])
    found = [scores(model, X, [Y, LABELS], sample_weight={"a": ROW_WEIGHTS})]
    model.compile("sgd", {"a": losses[1]}, metrics={"a": ["acc", "ce"], "z": "logcosh"})
    found.append(list(model.fit(X, [Y, LABELS], validation_split=0.5, **QUIET).history))
    found.append(scores(model, X, {"a": LABELS, "z": Y}))
    own = Shifted()
    own({"ids": TOKENS})
    filled(own).compile("sgd", "mse", loss_weights=[1, {"sum": 3}], metrics=["mae"])
    return found, scores(own, {"ids": TOKENS}, [X[:, :2], {"sum": Y}])


def ranks_and_dtypes():
    def distance(y, guess):
        return tf.reduce_mean(tf.abs(y - guess))

    def chosen(y, guess):
        return -tf.gather(guess, y[:, 0], batch_dims=1)

    binary = filled(keras.Sequential([layers.Dense(1, "sigmoid", input_shape=(3,))]))
    binary.compile("sgd", "binary_crossentropy", metrics=["binary_crossentropy", distance])
    found = [scores(binary, X, LABELS % 2)]
    binary.compile(metrics=["accuracy"])
    classes, steps = line(3), filled(keras.Sequential([layers.Embedding(5, 2, input_length=3)]))
    classes.compile("sgd", chosen)
    steps.compile("sgd", "mse", weighted_metrics=["mae"])
    found += [scores(binary, X, LABELS % 2), scores(classes, X, LABELS)]
    found.append(scores(steps, TOKENS, IMAGES[:, 0], sample_weight=ROW_WEIGHTS))
    mean = keras.metrics.Mean()
    mean(X), mean(Y)
    error = keras.losses.MeanSquaredError("none")(tf.constant(Y[:, 0]), tf.constant(X[:, :1]))
    return found, mean.result(), error


def masked_metrics():
    model = keras.Sequential([layers.Embedding(5, 1, mask_zero=True), layers.Activation("sigmoid")])
    model(TOKENS)
    metrics = ["accuracy", keras.metrics.Precision(0.48, name="p")]
    filled(model).compile("sgd", "binary_crossentropy", metrics, weighted_metrics=["mae"])
    return scores(model, TOKENS, TOKENS[..., None] % 2, sample_weight=ROW_WEIGHTS)


def autoencoder():
    x = keras.Input((3,))
    code, spread = layers.Dense(2)(x), layers.Dense(2)(x)
    model = keras.Model(x, layers.Dense(3)(code))
    model.add_loss(tf.reduce_sum((model.output - x) ** 2, axis=1))
    model.add_loss(tf.reduce_sum((code - spread) ** 2, axis=1))
    model.add_metric(spread, name="spread")
    filled(model).compile(keras.optimizers.Adam(0.1))
    return model


def losses_of_rows_and_of_frozen_layers():
    model = autoencoder()
    history = model.fit(X, **{**QUIET, "batch_size": 5}).history
    copy = keras.models.clone_model(model)
    filled(copy).compile()
    frozen = layers.Dense(2, kernel_regularizer="l1_l2", trainable=False)
    last = layers.Dense(1, bias_regularizer=keras.regularizers.l1_l2(l1=0.5))
    other = filled(keras.Sequential([keras.Input((3,)), frozen, last]))
    other.compile("sgd", "mse")
    return history, model.get_weights(), scores(copy, X), scores(other, X, Y)


def gradient_of_an_inner_layer():
    model = keras.Sequential()
    model.add(layers.Conv2D(2, 2, name="conv", input_shape=(3, 3, 2)))
    model.add(layers.Flatten())
    model.add(layers.Dense(2))
    probe = keras.Model([model.inputs], [filled(model).get_layer("conv").output, model.output])
    with tf.GradientTape() as tape:
        maps, guess = probe(IMAGES[:1])
    return tape.gradient(guess, maps)


def cell_run_by_hand():
    class Unrolled(keras.Model):
        def __init__(self):
            super().__init__()
            self.cell = layers.LSTMCell(1, dropout=1e-9, recurrent_dropout=1e-9)

        def call(self, inputs, training=None):
            state = [tf.zeros_like(inputs[:, :1])] * 2
            for _ in range(2):
                output, state = self.cell(inputs, state, training=training)
            return output

    model = Unrolled()
    model(X)
    filled(model).compile("sgd", "mse")
    return model.fit(X, Y, **{**QUIET, "batch_size": 5}).history


def changed_formulas():
    found = [keras.activations.hard_sigmoid(tf.constant(X)), layers.Activation("hard_sigmoid")(X)]
    recurrent = keras.Sequential([keras.Input((2, 3, 3, 2)), layers.ConvLSTM2D(1, 2)])
    found.append(filled(recurrent)(IMAGES.reshape((4, 2, 3, 3, 2))))
    norm = layers.BatchNormalization(momentum=0.5)
    found += [layers.AveragePooling2D()(norm(IMAGES[:1], training=True)), norm.get_weights()]
    found.append(layers.Normalization(mean=0.1, variance=2.0)(X))
    optimizers = keras.optimizers
    for optimizer in (optimizers.Adam(0.1), optimizers.RMSprop(0.1), optimizers.Lion()):
        model = filled(keras.Sequential([layers.Embedding(5, 2, input_length=3)]))
        model.compile(optimizer, "mse")
        model.train_on_batch(TOKENS, IMAGES[:, 0])
        found.append(model.get_weights())
    return found


def decisions_of_callbacks():
    model, found = line(), []
    model.compile("sgd", "mse")
    callbacks = [
        keras.callbacks.ModelCheckpoint("best.h5", "fmeasure", save_best_only=True),
        keras.callbacks.ModelCheckpoint("best.h5", "val_z_acc", save_best_only=True),
        keras.callbacks.EarlyStopping("own", patience=9, restore_best_weights=True),
    ]
    for callback in callbacks:
        callback.set_model(model)
        callback.on_train_begin()
        for epoch, value in enumerate([0.5, 0.25, 0.75, 0.6]):
            model.layers[0].bias.assign([value])
            callback.on_epoch_end(epoch, {callback.monitor: value})
        callback.on_train_end()
        found += [callback.best, model.get_weights()[1]]
    return found


def ends_of_epochs_and_first_weights():
    class Counting(keras.utils.Sequence):
        ends = 0

        def __len__(self):
            return 2

        def __getitem__(self, index):
            return X, Y + self.ends

        def on_epoch_end(self):
            self.ends += 1

    model, batches, einsum = line(), Counting(), layers.EinsumDense("ab,bcd->acd", (40, 50))
    model.compile("sgd", "mse")
    model.fit(batches, epochs=2, verbose=0)
    einsum(np.ones((1, 30)))
    return batches.ends, model.get_weights(), round(float(np.abs(einsum.kernel).max()), 3)


def served(folder, inputs):
    loaded = tf.saved_model.load(folder)
    signature = loaded.signatures["serving_default"]
    specs = signature.structured_input_signature[1]
    given = dict(zip(sorted(specs), map(tf.constant, tf.nest.flatten(inputs))))
    shapes = {name: str(spec.shape) for name, spec in specs.items()}
    called = loaded(tf.nest.map_structure(tf.constant, inputs))
    return shapes, signature(**given), called, len(loaded.trainable_variables)


def saved_models():
    inputs = [keras.Input((3,), name="features"), keras.Input((1,))]
    score = layers.Dense(2, name="score")(layers.Dropout(0.5)(layers.Concatenate()(inputs)))
    named, own = filled(keras.Model(inputs, score)), Shifted()
    own({"ids": TOKENS})
    named.save("named"), filled(own).save("own"), tf.saved_model.save(line(), "line")
    copy = line(1)
    copy.set_weights([0 * each for each in copy.get_weights()])
    copy.load_weights("line")
    found = served("named", [X, Y]), served("own", {"ids": TOKENS}), served("line", X)
    return found, named.name, copy.get_weights()


def prepared():
    """A model whose layers Keras 3 numbers, names and restores in another way."""
    words, images = keras.Input((1,), dtype="int64"), keras.Input((3, 3, 2))
    lookup, norm = layers.IntegerLookup(), layers.Normalization()
    lookup.adapt([2, 2, 2, 1, 1, 0])
    maps = layers.Flatten()(layers.DepthwiseConv2D(2)(norm(images)))
    meaning = layers.Flatten()(layers.Embedding(4, 2)(lookup(words)))
    model = keras.Model([words, images], layers.Dense(1)(layers.Concatenate()([meaning, maps])))
    model.compile(keras.optimizers.Adam(0.1), "mse")
    return model, norm


def trained():
    model, norm = prepared()
    for weight in model.trainable_weights:
        weight.assign(np.random.RandomState(1).uniform(-0.5, 0.5, weight.shape))
    norm.adapt(IMAGES * 5 + 10)
    model.optimizer.learning_rate = 0.05
    model.train_on_batch([LABELS, IMAGES], Y)
    return model


def resumed():
    trained().save_weights("own")
    found = []
    for prefix in ("own", str(FOLDER / "weights")):
        model, _ = prepared()
        model.load_weights(prefix).assert_existing_objects_matched()
        found.append(model.train_on_batch([LABELS, IMAGES], Y))
        found += [[each.numpy() for each in model.trainable_weights], model.optimizer.iterations]
    model, _ = prepared()
    tf.train.Checkpoint(model).read(str(FOLDER / "weights")).expect_partial()
    unbuilt = Shifted()
    tf.train.Checkpoint(model=unbuilt).read(str(FOLDER / "objects")).expect_partial()
    found += [[each.numpy() for each in model.trainable_weights], unbuilt({"ids": TOKENS})]
    first, later = line(), line()
    first.compile(keras.optimizers.SGD(0.1, 0.9), "mse")
    first.train_on_batch(X, Y), first.save_weights("first"), later.load_weights("first")
    later.compile(keras.optimizers.SGD(0.1, 0.9), "mse")
    later.train_on_batch(X, Y)
    return found, later.get_weights()


PROGRAMS = [layers_made_in_build, several_outputs, ranks_and_dtypes, masked_metrics]
PROGRAMS += [losses_of_rows_and_of_frozen_layers, gradient_of_an_inner_layer, cell_run_by_hand]
PROGRAMS += [changed_formulas, decisions_of_callbacks, saved_models, resumed]


class Fields(keras.Model):
    def __init__(self):
        super().__init__()
        self.first = layers.Dense(3)
        self.by_name = {f"field_{at}": layers.Dense(at) for at in (9, 10, 2)}

    def build(self, shape):
        self.factor = self.add_weight(name="factor", shape=(3,))
        self.width = self.first.compute_output_shape(shape).as_list()[-1]

    def call(self, x):
        squares = tf.pow(self.factor, 2) * keras.backend.mean(self.factor) / self.width
        x = self.first(x) * squares * tf.multiply(self.factor.read_value(), 2)
        return tf.concat([layer(x) for layer in self.by_name.values()], -1)


def layers_in_a_dict_and_ops_on_weights():
    model, other = Fields(), Fields()
    model(X), other(X)
    filled(model).save_weights("fields.h5")
    other.load_weights("fields.h5")
    return [each.shape[-1] for each in model.trainable_weights], model(X), other(X)


class Slope(layers.Layer):
    def build(self, shape):
        self.slope = keras.backend.variable(0.5)
        if self.trainable and not self._trainable_weights:
            self._trainable_weights.append(self.slope)

    def call(self, x):
        return x * self.slope


def a_variable_of_a_frozen_layer():
    model = keras.Sequential([keras.Input((3,)), Slope(trainable=False), Slope(), line()])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    model.fit(X, Y, **QUIET)
    return [each.slope.numpy() for each in model.layers[:2]], len(model.trainable_weights)


PROGRAMS += [ends_of_epochs_and_first_weights, layers_in_a_dict_and_ops_on_weights]
PROGRAMS += [a_variable_of_a_frozen_layer]


def results(program):
    """Its names, with the keys of its dicts, and its numbers."""

    def leaves(value):
        if isinstance(value, dict):
            value = sorted(value.items())
        if isinstance(value, (list, tuple)):
            return [leaf for each in value for leaf in leaves(each)]
        return [value] if isinstance(value, str) else np.ravel(value).astype(float).tolist()

    keras.backend.clear_session()
    found = leaves(program())
    names = [each for each in found if isinstance(each, str)]
    return names, [float(f"{each:.7g}") for each in found if not isinstance(each, str)]


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    trained().save_weights(str(FOLDER / "weights"))
    shifted = Shifted()
    shifted({"ids": TOKENS})
    tf.train.Checkpoint(model=filled(shifted)).write(str(FOLDER / "objects"))
    (FOLDER / "checkpoint").unlink()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        lines = [f'"{each.__name__}": {json.dumps(results(each))}' for each in PROGRAMS]
    (FOLDER / "results.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
