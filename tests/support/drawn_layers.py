"""Widen the drawn models to all of Keras's layers, losses and metrics, and to users' own layers.

These models can be saved, and nothing in them makes up for a difference between releases.
"""

import numpy as np
import tensorflow as tf

from tests.support.drawn_models import CLASSES, LENGTH, WIDTH, WORDS, Draw

keras, layers = tf.keras, tf.keras.layers
ops = getattr(keras, "ops", tf)
ACTIVATIONS = ("relu", "elu", "selu", "gelu", "swish", "softplus", "softsign", "hard_sigmoid")
MERGES = ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate")


class Tokens(layers.Layer):
    """Makes a mask itself."""

    def build(self, shape):
        self.table = self.add_weight(name="table", shape=(WORDS, WIDTH))

    def call(self, words):
        return tf.gather(self.table, words)

    def compute_mask(self, words, mask=None):
        return ops.not_equal(words, 0)


class Residual(layers.Layer):
    """Holds Keras's layers, and leaves the masks to them."""

    def __init__(self, merge, **options):
        super().__init__(**options)
        self.kind, self.supports_masking = merge, True
        self.steps = layers.SimpleRNN(WIDTH, return_sequences=True)
        self.merge = getattr(layers, merge)()

    def call(self, x):
        return self.merge([x, self.steps(x)])

    def get_config(self):
        return {**super().get_config(), "merge": self.kind}


class Late(layers.Layer):
    """Makes its layer in ``build``, and adds a loss."""

    def build(self, shape):
        self.dense = layers.Dense(shape[-1], "tanh")

    def call(self, x):
        self.add_loss(0.1 * tf.reduce_mean(x**2))
        return self.dense(x)


class MaskedSum(layers.Layer):
    """Takes the mask, and ends it."""

    def call(self, x, mask=None):
        return tf.reduce_sum(x if mask is None else x * tf.cast(mask, x.dtype)[..., None], 1) / 3

    def compute_mask(self, x, mask=None):
        return None


def halved(x):
    return x / 2


def quartic(y, p):
    return tf.reduce_mean((y - p) ** 4, -1)


CUSTOM = {each.__name__: each for each in (Tokens, Residual, Late, MaskedSum, halved, quartic)}
CUSTOM.update({f"halved_{at}": halved for at in range(50)})  # A Lambda goes by its layer's name.


class WideDraw(Draw):
    """With ``noisy``, its random layers draw in training. It fails where a release lacks a part."""

    MASKED = 0.75
    batch_size = 6

    def __init__(self, seed, noisy=False):
        super().__init__(seed)
        self._noisy = noisy

    def _one_of(self, table):
        return table[self._pick(*table)]()

    def _words(self, words, masks):
        way = self._pick("embedding", "embedding", "embedding", "own", "Masking") if masks else ""
        if way == "own":
            return Tokens()(words)
        if way == "Masking":  # It masks the steps whose features are all zero.
            return layers.Masking()(self._zero_for_padding()(words))
        return self._table(words)

    def _zero_for_padding(self):
        rows = np.random.RandomState(0).randn(WORDS, WIDTH) * (np.arange(WORDS) > 0)[:, None]
        rows = keras.initializers.Constant(rows.tolist())
        return layers.Embedding(WORDS, WIDTH, rows, trainable=False, name="fixed_rows")

    def _recurrent(self, **options):
        kind = self._pick("SimpleRNN", "GRU", "LSTM", "cells")
        if kind == "cells":
            return layers.RNN([layers.GRUCell(2), layers.SimpleRNNCell(WIDTH)], **options)
        if self._sometimes("recurrent dropout", 0.15) and self._noisy:
            options.update(dropout=0.2, recurrent_dropout=0.2)
        if kind == "GRU":
            options["reset_after"] = self._pick(True, False)
        if self._sometimes("hard gates", 0.15) and kind != "SimpleRNN":
            options["recurrent_activation"] = "hard_sigmoid"
        if not self._sometimes("bidirectional", 0.3):
            return getattr(layers, kind)(
                WIDTH, go_backwards=self._sometimes("backwards"), **options
            )
        mode = self._pick("concat", "sum", "mul", "ave")
        units = WIDTH // 2 if mode == "concat" else WIDTH
        return layers.Bidirectional(getattr(layers, kind)(units, **options), merge_mode=mode)

    def _noise(self, layer, x):
        if self._noisy:
            return layer(x)
        self.choices.append("fixed training")
        return layer(x, training=False)

    def _block(self, x, masks):
        return self._one_of(
            {
                "merge": lambda: self._merged(x),
                "merge again": lambda: self._merged(x),
                "pointwise": lambda: self._pointwise()(x),
                "scaling": lambda: self._scaling()(x),
                "normalization": lambda: self._normalization()(x),
                "noise": lambda: self._noise(self._dropout(), x),
                "recurrent": lambda: self._recurrent(return_sequences=True)(x),
                "decoder": lambda: self._decoded(x),
                "attention": lambda: self._attended(x),
                "distributed": lambda: layers.TimeDistributed(self._per_step())(x),
                "convolution": lambda: self._convolved(x, 1, WIDTH),
                "shared": lambda: self._shared(layers.add([x, self._shared(x)])),
                "nested": lambda: self._nested()(x),
                "own": lambda: self._own()(x),
            }
        )

    def _own(self):
        kind = self._pick("Add", "Multiply", "Late")
        return Late() if kind == "Late" else Residual(kind)

    def _merged(self, x):
        words, numbers = self._inputs
        other = self._one_of(
            {
                "same mask": lambda: self._dense(WIDTH)(x),
                "no mask": lambda: layers.RepeatVector(LENGTH)(self._dense(WIDTH)(numbers)),
                "other mask": lambda: self._embedding(mask_zero=True)(self._other_words(words)),
            }
        )
        kind = self._pick(*MERGES)
        merged = getattr(layers, kind)()([other, x] if self._sometimes("second") else [x, other])
        return self._dense(WIDTH)(merged) if kind == "Concatenate" else merged

    def _other_words(self, words):
        """Padding becomes a word, and two words become padding."""
        return layers.IntegerLookup(vocabulary=[0, 1, 2, 4, 6])(words)

    def _pointwise(self):
        return self._one_of(
            {
                "Activation": lambda: layers.Activation(self._pick(*ACTIVATIONS)),
                "Dense": lambda: self._dense(WIDTH, self._pick(*ACTIVATIONS)),
                "ReLU": lambda: layers.ReLU(1.0, 0.1, 0.2),
                "LeakyReLU": lambda: layers.LeakyReLU(0.2),
                "PReLU": lambda: layers.PReLU(shared_axes=[1]),
                "ELU": lambda: layers.ELU(0.7),
                "ActivityRegularization": lambda: layers.ActivityRegularization(0.01, 0.02),
                "EinsumDense": lambda: layers.EinsumDense("abc,cd->abd", (LENGTH, WIDTH)),
            }
        )

    def _scaling(self):
        return self._one_of(
            {
                "Rescaling": lambda: layers.Rescaling(0.5, 0.1),
                "Normalization": lambda: layers.Normalization(mean=0.1, variance=2.0),
                "adapted": self._adapted,
                "Lambda": lambda: layers.Lambda(halved, name=f"halved_{len(self.choices)}"),
                "Identity": lambda: layers.Identity(),
                "Permute": lambda: layers.Permute((2, 1)),
            }
        )

    def _adapted(self):
        layer = layers.Normalization()
        layer.adapt(np.random.RandomState(0).randn(5, LENGTH, WIDTH).astype("float32"))
        return layer

    def _normalization(self):
        return self._one_of(
            {
                "BatchNormalization": lambda: layers.BatchNormalization(-1, 0.5, 0.1),
                "frozen": lambda: layers.BatchNormalization(epsilon=0.1, trainable=False),
                "LayerNormalization": lambda: layers.LayerNormalization(epsilon=0.1),
                "GroupNormalization": lambda: layers.GroupNormalization(2, epsilon=0.1),
                "UnitNormalization": lambda: layers.UnitNormalization(),
            }
        )

    def _dropout(self):
        kinds = ("Dropout", "SpatialDropout1D", "GaussianDropout", "GaussianNoise", "AlphaDropout")
        return getattr(layers, self._pick(*kinds))(0.2)

    def _decoded(self, x):
        kind = getattr(layers, self._pick("SimpleRNN", "GRU", "LSTM"))
        _, *state = kind(WIDTH, return_state=True)(x)
        return kind(WIDTH, return_sequences=True)(x, initial_state=state)

    def _attended(self, x):
        kind = self._pick("MultiHeadAttention", "with residual", "Attention", "AdditiveAttention")
        value = self._dense(WIDTH)(x) if self._sometimes("other value") else x
        if kind in ("Attention", "AdditiveAttention"):
            return getattr(layers, kind)(use_scale=True)([x, value])
        attended = layers.MultiHeadAttention(2, 2)(x, value)
        return layers.add([x, attended]) if kind == "with residual" else attended

    def _per_step(self):
        return self._one_of(
            {
                "Dense": lambda: self._dense(WIDTH),
                "BatchNormalization": lambda: layers.BatchNormalization(-1, 0.5, 0.1),
                "Sequential": lambda: keras.Sequential([keras.Input((WIDTH,)), self._dense(WIDTH)]),
            }
        )

    def _nested(self):
        inner = keras.Input((LENGTH, WIDTH))
        if self._sometimes("Sequential", 0.5):
            model = keras.Sequential([inner, self._scaling(), self._dense(WIDTH)])
        else:
            merge = getattr(layers, self._pick(*MERGES[:-1]))()
            model = keras.Model(inner, merge([inner, self._dense(WIDTH)(self._dense(2)(inner))]))
        if self._sometimes("frozen"):
            model.trainable = False
        return model

    def _convolved(self, x, rank, channels):
        """Convolve or resize ``x``, and keep its shape."""

        def of(name, *args, **kwargs):
            return getattr(layers, name.format(f"{rank}D"))(*args, **kwargs)

        kind = self._pick(
            *("Conv{}", "Conv{}Transpose", "MaxPooling{}", "AveragePooling{}", "ZeroPadding{}"),
            *(("SeparableConv{}", "DepthwiseConv{}") if rank < 3 else ()),
        )
        if "Pooling" in kind:
            return of("UpSampling{}", 2)(of(kind, 2, padding="same")(x))
        if "Padding" in kind:
            return of("Cropping{}", 1)(of("Conv{}", channels, 2, padding="same")(of(kind, 1)(x)))
        if "Depthwise" in kind:
            return of(kind, 2, padding="same", activation="tanh")(x)
        penalty = self._regulariser("activity_regularizer")
        return of(kind, channels, 2, padding="same", activity_regularizer=penalty)(x)

    def _pooled(self, x, masks):
        return self._one_of(
            {
                "recurrent": lambda: self._recurrent()(x),
                "mean": lambda: layers.GlobalAveragePooling1D()(x),
                "mean again": lambda: layers.GlobalAveragePooling1D()(x),
                "own": lambda: MaskedSum()(x),
                "maximum": lambda: layers.GlobalMaxPooling1D()(x),
                "Dot": lambda: layers.Flatten()(layers.Dot(2)([x, self._dense(WIDTH)(x)])),
            }
        )

    def _side(self, numbers):
        return self._one_of(
            {
                "plain": lambda: self._dense(2)(numbers),
                "Softmax": lambda: layers.Softmax()(self._dense(2)(numbers)),
                "categories": lambda: self._dense(2)(self._categories(numbers)),
                "image": lambda: self._image(self._grid(numbers, 2)),
                "convolved image": lambda: self._image(self._grid(numbers, 2), convolve=True),
                "volume": lambda: self._volume(self._grid(numbers, 3)),
            }
        )

    def _categories(self, numbers):
        bins = layers.Discretization([-0.5, 0.0, 0.5])(numbers)
        if self._sometimes("Hashing"):
            bins = layers.Hashing(4)(bins)
        return layers.CategoryEncoding(4, self._pick("multi_hot", "count"))(bins)

    def _grid(self, numbers, rank):
        shape = (4,) * rank if rank < 3 else (2,) * rank
        return layers.Reshape((*shape, 2))(self._dense(2 * int(np.prod(shape)))(numbers))

    def _image(self, x, convolve=False):
        if convolve:
            x = self._convolved(x, 2, 2)
        else:
            x = self._one_of(
                {
                    "BatchNormalization": lambda: layers.BatchNormalization(-1, 0.5, 0.1)(x),
                    "Resizing": lambda: layers.Resizing(3, 5)(x),
                    "CenterCrop": lambda: layers.CenterCrop(3, 2)(x),
                    "bilinear": lambda: layers.UpSampling2D(interpolation="bilinear")(x),
                    "SpatialDropout2D": lambda: self._noise(layers.SpatialDropout2D(0.2), x),
                    "RandomFlip": lambda: self._noise(layers.RandomFlip(), x),
                    "RandomRotation": lambda: self._noise(layers.RandomRotation(0.1), x),
                    "RandomZoom": lambda: self._noise(layers.RandomZoom(0.1), x),
                    "RandomTranslation": lambda: self._noise(layers.RandomTranslation(0.2, 0.2), x),
                    "ConvLSTM1D": lambda: layers.ConvLSTM1D(2, 2, return_sequences=True)(x),
                }
            )
        return getattr(layers, self._pick("GlobalAveragePooling2D", "GlobalMaxPooling2D"))()(x)

    def _volume(self, x):
        if self._sometimes("ConvLSTM2D"):
            return layers.Flatten()(layers.ConvLSTM2D(2, 2)(x))
        pooling = self._pick("GlobalAveragePooling3D", "GlobalMaxPooling3D")
        return getattr(layers, pooling)()(self._convolved(x, 3, 2))

    def _head(self, x):
        losses, shape = keras.losses, (LENGTH,) * (len(x.shape) - 2)
        by_class = self._sometimes("classes", 0.3)
        if by_class:
            sparse = losses.SparseCategoricalCrossentropy
            table = {
                "by name": lambda: "sparse_categorical_crossentropy",
                "from_logits": lambda: sparse(from_logits=True),
                "ignore_class": lambda: sparse(ignore_class=0),
            }
        else:
            names = ("mse", "mae", "binary_crossentropy", "categorical_crossentropy", "poisson")
            table = {
                **{name: lambda name=name: name for name in (*names, "msle", "log_cosh")},
                "summed": lambda: losses.MeanSquaredError(reduction="sum"),
                "smoothed": lambda: losses.BinaryCrossentropy(label_smoothing=0.1),
                "Huber": lambda: losses.Huber(0.2),
                "KLDivergence": losses.KLDivergence,
                "CosineSimilarity": losses.CosineSimilarity,
                "CategoricalHinge": losses.CategoricalHinge,
                "quartic": lambda: quartic,
            }
        loss = self._one_of(table)
        last = None if self.choices[-1] == "from_logits" else "softmax" if by_class else "sigmoid"
        last = "softmax" if self.choices[-1] == "categorical_crossentropy" else last
        self.targets.append((shape, by_class, False))
        return self._dense(CLASSES, last, name=f"head{len(self.targets)}")(x), loss

    def _metrics(self):
        metrics = keras.metrics
        of_classes = {
            "accuracy": lambda: "accuracy",
            "top 2": lambda: metrics.SparseTopKCategoricalAccuracy(2, name="top"),
        }
        of_numbers = {
            "mae": lambda: "mae",
            "rmse": lambda: metrics.RootMeanSquaredError(name="rmse"),
            "categorical": lambda: metrics.CategoricalAccuracy(name="hits"),
            "AUC": lambda: metrics.AUC(name="auc"),
            "Precision": lambda: metrics.Precision(name="precision"),
            "quartic": lambda: quartic,
        }
        chosen = [[self._one_of(of_classes if t[1] else of_numbers)] for t in self.targets]
        key = "weighted_metrics" if self._sometimes("weighted_metrics") else "metrics"
        return {key: chosen if chosen[1:] else chosen[0]}

    def _clips_globally(self, cls):
        return True

    def _optimizer_class(self, name):
        return getattr(keras.optimizers, name)
