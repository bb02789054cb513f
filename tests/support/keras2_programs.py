"""Small programs in Keras 2's ways, each of which returns numbers.

``python -m tests.support.keras2_programs`` on TensorFlow 2.8 runs them without tfcompat, and wrote
``fixtures/keras2``: their numbers, and a model's weights in both old formats.
"""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow.keras.backend as K
from tensorflow import keras
from tensorflow.keras import layers

STORED = Path(__file__).parents[1] / "fixtures" / "keras2"
X, Y = (np.random.RandomState(n).normal(size=(8, n)).astype("float32") for n in (3, 1))
QUIET = {"verbose": 0, "shuffle": False, "batch_size": 4}


def filled(model):
    random = np.random.RandomState(1)
    model.set_weights([random.uniform(-0.5, 0.5, each.shape) for each in model.get_weights()])
    return model


def line(units=1):
    return filled(keras.Sequential([layers.Dense(units, input_shape=(3,))]))


def ops_on_inputs():
    x = keras.Input(3)
    wide = tf.concat([tf.square(x), K.mean(x, axis=1, keepdims=True), tf.nn.softmax(x)], axis=1)
    grid = tf.reshape(wide[:, :4], (-1, 2, 2, 1))
    left, right = tf.split(layers.Dense(4)(wide), 2, axis=-1)
    outputs = [
        tf.image.resize(grid, (3, 3)),
        tf.matmul(left, tf.constant([[1.0], [2.0]])) * tf.cast(tf.shape(x)[0], tf.float32),
        K.binary_crossentropy(K.sigmoid(left), K.sigmoid(right)),
        K.dot(right, K.variable([[1.0], [3.0]])),
        tf.cast(tf.argmax(x, 1), "float32") + x.get_shape().as_list()[1],
    ]
    return filled(keras.Model(x, outputs))(X)


def added_losses():
    x = keras.Input((3,))
    code = layers.Dense(2)(x)
    last = layers.Dense(3)
    model = filled(keras.Model(x, last(code)))
    model.add_loss(K.mean(keras.losses.mse(x, model.output)))
    model.add_loss(lambda: 0.1 * tf.reduce_sum(last.kernel**2))
    model.add_metric(tf.reduce_sum(code**2, axis=1), name="size", aggregation="mean")
    model.compile(keras.optimizers.SGD(0.1))
    history = model.fit(X, epochs=2, **QUIET).history
    return history["loss"], history["size"], model.get_weights()


class Scale(layers.Layer):
    def build(self, shape):
        self.shift = self.add_weight("a/shift", [3], tf.float32, "ones")
        self.gains = [tf.Variable(2.0), tf.Variable(3.0, trainable=False, name="fixed")]

    def call(self, inputs, training, factor=1):
        self.add_metric(inputs[:, 0], name="first")
        return inputs * self.gains[0] * (factor if training else self.gains[1]) + self.shift


class Scaled(keras.Model):
    def __init__(self):
        super().__init__()
        self.scale, self.offset, self.gain = (
            Scale(),
            tf.Variable(0.5),
            tf.Variable([1.0], name="gain"),
        )
        self.head = layers.Dense(1, name="the/head", weights=[np.ones((3, 1)), np.zeros(1)])

    def call(self, inputs, training=None):
        return self.head(self.scale(inputs, training, 0.5)) * self.gain + self.offset


def custom_layers():
    model = Scaled()
    model.compile(keras.optimizers.SGD(0.01), "mse", "mae")
    history = model.fit(X, Y, **QUIET).history
    return history["loss"], history["mae"], history["first"], model(X), model.scale.gains


def built_by_hand():
    class Two(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner = layers.Dense(2)

        def call(self, inputs):
            if not hasattr(self, "late") and tf.executing_eagerly():
                self.late = layers.Dense(1)
            return self.inner(inputs)

    model = Two()
    model.build((None, 3))
    return [list(each.shape) for each in model.trainable_variables], filled(model)(X)


def decay_and_rate():
    model = line()
    model.compile(keras.optimizers.Adam(lr=0.1, decay=0.5, epsilon=None), "mse")
    halve = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * tf.constant(0.5))
    rates = model.fit(X, Y, epochs=2, callbacks=[halve], **QUIET).history["lr"]
    K.set_value(model.optimizer.lr, 0.2)
    model.train_on_batch(X, Y)
    model.optimizer.lr = 0.3
    copy = keras.optimizers.Adam.from_config(model.optimizer.get_config())
    return (
        rates,
        model.get_weights(),
        model.optimizer._decayed_lr(tf.float32),
        K.get_value(copy.decay),
    )


def schedule_and_state():
    class Falling(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return 0.1 * tf.math.rsqrt(step + 1)

    model = filled(keras.Sequential([layers.Dense(2 / 2, input_shape=(3,))]))
    model.compile(keras.optimizers.SGD(Falling()), "mse", metrics=["mae", "mse"])
    model.fit(X, Y, **QUIET)
    scores = dict(zip(model.metrics_names, model.evaluate(X, Y, verbose=0)))
    sizes = {each.ref(): len(each.shape) for each in model.trainable_variables}
    steps = model.optimizer.get_weights()[0], model.optimizer.variables()[0].numpy()
    return model.get_weights(), scores["mse"], sizes[model.weights[0].ref()], steps


def one_optimizer():
    first, second, optimizer = line(), line(2), keras.optimizers.Adam(0.1)
    for model in (first, second, first, second):
        optimizer.minimize(
            lambda model=model: tf.reduce_mean((model(X) - Y) ** 2),
            model.trainable_variables,
            tape=tf.GradientTape(),
        )
    return first.get_weights(), second.get_weights(), optimizer.iterations


def frozen_critic():
    critic, optimizer = line(), keras.optimizers.SGD(0.1, 0.9)
    critic.compile(optimizer, "mse")
    critic.trainable = False
    both = keras.Sequential([line(3), critic])
    both.compile(optimizer, "mse")
    losses = [model.train_on_batch(X, Y) for model in (both, critic, critic, both)]
    return losses, both(X), critic.trainable, critic.train_on_batch(X, -Y, reset_metrics=False)


def states():
    class Count(keras.metrics.Mean):
        def reset_states(self):
            self.total.assign(7.0)

    model = filled(
        keras.Sequential([layers.SimpleRNN(1, stateful=True, batch_input_shape=(8, 3, 1))])
    )
    found = [model(X[..., None]), model(X[..., None])]
    model.reset_states()
    mean, count = keras.metrics.Mean(), Count()
    mean(3.0), mean.reset_states(), count.reset_states()
    return found, model(X[..., None]), mean(1.0), count.total


def ends():
    model = keras.Sequential([layers.Embedding(5, 2, input_length=3), layers.Flatten(name="a/b")])
    inner = keras.Model(model.input, filled(model).get_layer("a/b").get_output_at(0))
    read, words = K.function([model.input], [model.layers[0].output]), np.array([[0, 4, 2]])
    return inner(words), read([words]), model.layers[0].output_shape[1:]


def custom_step():
    class Own(keras.Model):
        def train_step(self, data):
            x, y = data
            with tf.GradientTape() as tape:
                guess = self(x, training=True)
                loss = self.compiled_loss(y, guess)
            self.optimizer.minimize(loss, self.trainable_variables, tape=tape)
            self.compiled_metrics.update_state(y, guess)
            return {metric.name: metric.result() for metric in self.metrics}

    x = keras.Input((3,))
    model = filled(Own(x, layers.Dense(1, kernel_regularizer="l2")(x)))
    model.compile(keras.optimizers.SGD(0.1), "mse", metrics=["mae"])
    history = model.fit(X, Y, **QUIET).history
    return history["loss"], history["mae"], model.get_weights()


def loose_data():
    class Pairs(keras.utils.Sequence):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return [X, X * index], [Y, Y]

    inputs = [keras.Input((3,)), keras.Input((3,))]
    outputs = [layers.Dense(1, name=name)(x) for name, x in zip("ab", inputs)]
    model = filled(keras.Model(inputs, outputs))
    model.compile(keras.optimizers.SGD(0.1), ["mse", "mse"], metrics=["mae"])
    stop = keras.callbacks.EarlyStopping("b_mae", patience=5)
    model.fit(zip([[X, X]] * 9, [[Y, Y]] * 9), steps_per_epoch=1.5, verbose=0, callbacks=[stop])
    scores, single = model.evaluate(Pairs(), verbose=0, return_dict=True), line()
    return scores["a_mae"], scores["b_mae"], stop.best, single.predict([[1, 2, 3]], verbose=0)


def nested():
    inner = keras.Sequential([layers.Dense(2), layers.BatchNormalization()], name="inner")
    x = keras.Input((3,))
    steps = layers.Bidirectional(layers.GRU(1))(layers.Reshape((2, 1))(inner(Scale()(x))))
    return keras.Model(x, steps)


def weight_files():
    model = line()
    model.compile(keras.optimizers.SGD(0.1), "mse")
    saving = keras.callbacks.ModelCheckpoint("run/{epoch}.ckpt", save_weights_only=True, period=2)
    model.fit(X, Y, epochs=3, callbacks=[saving], **QUIET)
    model.save_weights("last.hdf5")
    found = []
    for path in (tf.train.latest_checkpoint("run"), "last.hdf5"):
        copy = line()
        copy.load_weights(path)
        found.append(copy.get_weights())
    own, later, again = Scaled(), Scaled(), Scaled()
    own(X), again(X), own.offset.assign(4.0), own.scale.gains[0].assign(-1.0)
    own.save_weights("own"), own.save_weights("own.h5")
    later.load_weights("own").expect_partial(), again.load_weights("own.h5")
    return found, later(X), again(X), os.path.exists("run/1.ckpt.index")


def stored_weights():
    found = []
    for name in ("weights.h5", "weights"):
        model = nested()
        model.load_weights(str(STORED / name))
        found.append(model(X))
    return found


PROGRAMS = [ops_on_inputs, added_losses, custom_layers, built_by_hand, decay_and_rate]
PROGRAMS += [one_optimizer, frozen_critic, states, ends, custom_step, loose_data]
PROGRAMS += [schedule_and_state, weight_files, stored_weights]


def numbers(program):
    return [float(n) for each in tf.nest.flatten(program()) for n in np.ravel(np.asarray(each))]


if __name__ == "__main__":
    STORED.mkdir(exist_ok=True)
    saved = nested()
    saved.set_weights([abs(each) for each in filled(saved).get_weights()])
    saved.save_weights(str(STORED / "weights.h5"))
    saved.save_weights(str(STORED / "weights"))
    (STORED / "checkpoint").unlink()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        lines = [f'"{each.__name__}": {json.dumps(numbers(each))}' for each in PROGRAMS]
    (STORED / "numbers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
