"""Whole models with their losses, optimizers and data, each drawn from a seed.

A draw makes the same choices each time that it is built, on every release that has the parts.
"""

import inspect
import random

import numpy as np
import tensorflow as tf

from tests.support.keras import layers

WORDS, LENGTH, FEATURES, WIDTH, CLASSES = 7, 4, 3, 4, 3
keras = tf.keras


class Positions(layers.Layer):
    """Adds a part without rows to each row: looked up in a table, or taken as a whole."""

    def __init__(self, way, table):
        super().__init__()
        self.way, self.table, self.supports_masking = way, table, True

    def call(self, tokens):
        indices = {
            "fixed": lambda: tf.range(LENGTH),
            "measured": lambda: tf.range(tf.shape(tokens)[1])[None],
            "repeated": lambda: tf.range(LENGTH) // 2 + 1,
            "tiled": lambda: tf.tile(tf.range(LENGTH)[None], [tf.shape(tokens)[0], 1]),
        }
        return tokens + self.table(indices[self.way]())


class Learned(layers.Layer):
    """A weight that is broadcast to the rows, like a vision transformer's class token."""

    def __init__(self, way):
        super().__init__()
        self.way, self.supports_masking = way, True

    def build(self, shape):
        self.token = self.add_weight(name="token", shape=(LENGTH, WIDTH), initializer="ones")

    def call(self, tokens):
        token = tf.convert_to_tensor(self.token)
        if self.way == "broadcast":
            return tokens + tf.broadcast_to(token, tf.shape(tokens))
        if self.way == "relative":
            distances = abs(tf.range(LENGTH)[:, None] - tf.range(LENGTH))
            return tf.einsum("btw,tsw->bsw", tokens, tf.gather(token, distances)) / LENGTH
        return tokens * tf.tanh(tf.matmul(token, token, transpose_b=True))


class Tied(layers.Layer):
    """Scores each token against an embedding's table, which so gets a dense gradient too."""

    def __init__(self, table):
        super().__init__()
        self.table, self.supports_masking = table, True

    def call(self, tokens):
        scores = tf.einsum("btw,vw->btv", tokens, tf.convert_to_tensor(self.table.embeddings))
        return tf.tanh(scores[:, :, :WIDTH])


class Penalty(layers.Layer):
    """Adds a loss that couples the rows."""

    def __init__(self):
        super().__init__()
        self.supports_masking = True

    def call(self, hidden):
        self.add_loss(0.1 * tf.reduce_sum(tf.reduce_mean(hidden, 0) ** 2))
        return hidden


def rmse(y, p):
    return tf.sqrt(tf.reduce_mean((y - p) ** 2))


def dice(y, p):
    return 1 - 2 * tf.reduce_sum(y * p) / (1 + tf.reduce_sum(y) + tf.reduce_sum(p))


def labelled_only(y, p):
    errors = tf.boolean_mask((y - p) ** 2, y > 0.3)
    return tf.reduce_sum(errors) / (1 + tf.cast(tf.size(errors), tf.float32))


def contrastive(y, p):
    scores = tf.matmul(tf.reshape(y, [-1, CLASSES]), tf.reshape(p, [-1, CLASSES]), transpose_b=True)
    return -tf.reduce_mean(tf.eye(tf.shape(scores)[0]) * tf.nn.log_softmax(scores))


class Draw:
    """``build`` makes the compiled model, and ``data`` gives the arguments of ``fit``."""

    #: The share of the models whose words have a mask.
    MASKED = 0.5

    def __init__(self, seed):
        self.seed = seed
        #: What was chosen, for the message of a test that fails.
        self.choices = []
        #: For each output: the shape of a row of its targets, whether they are classes, and
        #: whether its loss couples the rows.
        self.targets = []

    def _pick(self, *options):
        choice = self._random.choice(options)
        self.choices.append(getattr(choice, "__name__", choice))
        return choice

    def _sometimes(self, name, chance=0.25):
        happens = self._random.random() < chance
        self.choices += [name] * happens
        return happens

    def build(self):
        self._random, self.choices, self.targets = random.Random(self.seed), [], []
        words, numbers = keras.Input((LENGTH,), dtype="int32"), keras.Input((FEATURES,))
        self._inputs, masks = (words, numbers), self._sometimes("mask", self.MASKED)
        self._table = self._embedding(mask_zero=masks)
        self._shared = self._dense(WIDTH)
        hidden = self._words(words, masks)
        for _ in range(self._pick(1, 2, 3)):
            hidden = self._block(hidden, masks)
        pooled = layers.concatenate([self._pooled(hidden, masks), self._side(numbers)])
        heads = [self._head(pooled)]
        if self._sometimes("second output", 0.35):
            heads.append(self._head(hidden if self._sometimes("per token", 0.5) else pooled))
        outputs, losses = map(list, zip(*heads))
        model = keras.Model([words, numbers], outputs if outputs[1:] else outputs[0])
        options = {**({"loss_weights": [1.0, 0.3]} if outputs[1:] else {}), **self._metrics()}
        model.compile(self._optimizer(), losses if outputs[1:] else losses[0], **options)
        return model

    def _words(self, words, masks):
        return self._table(words)

    def _metrics(self):
        return {}

    def _regulariser(self, name):
        return keras.regularizers.l1_l2(0.01, 0.02) if self._sometimes(name, 0.15) else None

    def _constraint(self):
        if not self._sometimes("constraint", 0.15):
            return None
        return self._pick(keras.constraints.MaxNorm, keras.constraints.UnitNorm)()

    def _embedding(self, mask_zero=False):
        penalty = self._regulariser("embeddings_regularizer")
        return layers.Embedding(WORDS, WIDTH, embeddings_regularizer=penalty, mask_zero=mask_zero)

    def _dense(self, units, activation="tanh", name=None):
        return layers.Dense(
            units,
            activation,
            kernel_regularizer=self._regulariser("kernel_regularizer"),
            activity_regularizer=self._regulariser("activity_regularizer"),
            kernel_constraint=self._constraint(),
            name=name,
        )

    def _recurrent(self, **options):
        kind = self._pick(layers.SimpleRNN, layers.GRU, layers.LSTM)
        if self._sometimes("bidirectional"):
            layer = layers.Bidirectional(kind(WIDTH // 2, **options))
        else:
            layer = kind(WIDTH, **options)
        layer.supports_masking = True  # Keras 3.16 would drop the mask in the reference.
        return layer

    def _block(self, x, masks):
        kind = self._pick(
            *("positions", "positions", "learned", "tied", "shared", "dense", "nested", "penalty"),
            *("attention", "recurrent", "layer norm", "batch norm", "convolution"),
        )
        if kind == "positions":
            table = self._table if self._sometimes("same table", 0.4) else self._embedding()
            return Positions(self._pick("fixed", "measured", "repeated", "tiled"), table)(x)
        if kind == "learned":
            return Learned(self._pick("broadcast", "relative", "product"))(x)
        if kind == "tied":
            return Tied(self._table)(x)
        if kind == "shared":
            return self._shared(layers.add([x, self._shared(x)]))
        if kind == "nested":
            inner = keras.Input((LENGTH, WIDTH))
            model = keras.Model(inner, self._dense(WIDTH)(self._dense(2)(inner)))
            model.layers[1].trainable = not self._sometimes("frozen")
            return model(x)
        if kind == "attention" and hasattr(layers, "MultiHeadAttention"):
            if self._sometimes("plain attention"):
                return layers.Attention(use_scale=True)([x, x])
            return layers.add([x, layers.MultiHeadAttention(2, 2)(x, x)])
        if kind == "recurrent":
            return self._recurrent(return_sequences=True)(x)
        if kind == "layer norm" and hasattr(layers, "LayerNormalization"):
            return layers.LayerNormalization(epsilon=0.1)(x)
        if kind == "batch norm":
            return layers.BatchNormalization(momentum=0.5, epsilon=0.1)(x)
        if kind == "convolution" and not masks:
            rate = self._pick(1, 2)
            return layers.Conv1D(WIDTH, 2, padding="causal", dilation_rate=rate)(x)
        return Penalty()(x) if kind == "penalty" else self._dense(WIDTH)(x)

    def _pooled(self, x, masks):
        if self._sometimes("recurrent", 0.12):  # These take the longest to trace.
            return self._recurrent()(x)
        kind = self._pick("mean", *(() if masks else ("maximum", "flat")))
        by_kind = {"mean": layers.GlobalAveragePooling1D, "maximum": layers.GlobalMaxPool1D}
        return by_kind.get(kind, layers.Flatten)()(x)

    def _side(self, numbers):
        if not self._sometimes("image"):
            return self._dense(2)(numbers)
        image = layers.Conv2D(2, 2)(layers.Reshape((3, 3, 1))(self._dense(9)(numbers)))
        image = layers.BatchNormalization(momentum=0.5, epsilon=0.1)(image)
        return layers.GlobalAveragePooling2D()(image)

    def _head(self, x):
        losses, shape = keras.losses, (LENGTH,) * (len(x.shape) - 2)
        loss = self._pick(
            *("mse", "binary_crossentropy", "sparse_categorical_crossentropy", "summed"),
            *("sparse_categorical_crossentropy", "poisson"),
            *((rmse, dice, labelled_only, contrastive) if shape == () else ()),
        )
        by_class = loss == "sparse_categorical_crossentropy"
        self.targets.append((shape, by_class, callable(loss)))
        head = self._dense(CLASSES, "softmax" if by_class else "sigmoid")
        loss = losses.MeanSquaredError(reduction="sum") if loss == "summed" else loss
        return head(x), loss

    def _optimizer(self):
        # A larger epsilon keeps a gradient that is zero but for rounding from making a whole step.
        adaptive = {"epsilon": 1e-2}
        name, options = self._pick(
            ("SGD", {}),
            ("SGD", {"momentum": 0.9, "nesterov": True}),
            ("Adam", adaptive),
            ("Adam", {"amsgrad": True, **adaptive}),
            ("AdamW", adaptive),
            ("RMSprop", adaptive),
            ("Adagrad", adaptive),
            ("Adadelta", adaptive),
            ("Adamax", adaptive),
            ("Nadam", adaptive),
        )
        cls = self._optimizer_class(name)
        clipping = self._pick(None, None, "clipnorm", "clipvalue", "global_clipnorm")
        if clipping == "global_clipnorm" and not self._clips_globally(cls):
            clipping = "clipnorm"
        return cls(0.05, **options, **({clipping: 0.05} if clipping else {}))

    def _clips_globally(self, cls):
        return "clipnorm" in inspect.signature(cls).parameters

    def _optimizer_class(self, name):
        return getattr(keras.optimizers, name, keras.optimizers.Adam)

    def columns(self, rows, draw=None):
        """The inputs, the targets and perhaps the sample weights. Call it after ``build``."""
        draw = draw or np.random.RandomState(self.seed)
        is_real = np.arange(LENGTH) < draw.randint(1, LENGTH + 1, (rows, 1))
        words = (draw.randint(1, WORDS, (rows, LENGTH)) * is_real).astype("int32")
        x = (words, draw.randn(rows, FEATURES).astype("float32"))
        y = tuple(
            draw.randint(0, CLASSES, (rows, *shape, 1)).astype("float32")
            if by_class
            else draw.rand(rows, *shape, CLASSES).astype("float32")
            for shape, by_class, _ in self.targets
        )
        columns = [x, y if y[1:] else y[0]]
        if not y[1:] and not self.targets[0][2] and draw.rand() < 0.3:
            columns.append(draw.rand(rows).astype("float32"))
        return columns

    def data(self):
        """Call it after ``build``. The last batch is mostly short."""
        draw = np.random.RandomState(self.seed)
        batch_size = int(draw.randint(4, 13))
        rows = batch_size + int(draw.randint(1, batch_size + 1))
        columns = self.columns(rows, draw)
        self.choices.append(f"{rows} rows in batches of {batch_size}")
        if draw.rand() < 0.5:
            dataset = tf.data.Dataset.from_tensor_slices(tuple(columns)).batch(batch_size)
            return {"x": dataset, "steps_per_epoch": 2}
        arrays = [list(each) if isinstance(each, tuple) else each for each in columns]
        return dict(zip(("x", "y", "sample_weight"), arrays), batch_size=batch_size)
