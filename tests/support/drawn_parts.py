"""Small models that each try one of Keras's layers, losses, metrics or optimizers.

They have the parts and the settings that the drawn models leave out, as far as Keras 3 has them.
Each is written as source, so that a release without it fails alone. A part's place gives its seed.
"""

import numpy as np
import tensorflow as tf

from tests.support.drawn_models import CLASSES, FEATURES, LENGTH, WORDS, Draw

keras, layers = tf.keras, tf.keras.layers
#: The shape of a layer's input. That of ``masked`` has a mask, and ``classes`` are integers.
_SHAPES = {"flat": (6,), "steps": (5, 4), "image": (5, 6, 4), "volume": (3, 4, 3, 2)}
_SHAPES.update(film=(2, 3, 3, 3, 1), pair=(4, 4), masked=None, classes=None)

_TABLE = """
flat    Activation("exponential") | Activation("mish") | Activation("softmax") | Activation("swish")
flat    ThresholdedReLU(0.3) | LeakyReLU() | LeakyReLU(alpha=0.1) | ELU() | PReLU() | ReLU(0.5)
flat    ReLU(threshold=0.3) | Normalization(mean=[0.1] * 6, variance=[2.0] * 6, invert=True)
flat    Normalization(mean=[0.1] * 6, variance=[0.0] * 6) | Rescaling([1.0, 2, 3, 4, 5, 6], 1)
flat    BatchNormalization(center=False, scale=False) | BatchNormalization(renorm=True)
flat    Dense(3, kernel_constraint=keras.constraints.MinMaxNorm(0.1, 0.5, 0.5))
flat    Dense(3, bias_constraint="non_neg", kernel_regularizer="l1", bias_regularizer="l2")
flat    Dense(3, kernel_regularizer="l1_l2") | Dense(3, activity_regularizer="l1")
flat    Dense(3, kernel_regularizer=keras.regularizers.OrthogonalRegularizer(0.1))
flat    Dense(3, kernel_regularizer=keras.regularizers.l1_l2(l1=0.1)) | UnitNormalization()
flat    Discretization([-0.5, 0.5], output_mode="multi_hot") | RepeatVector(2)
steps   Softmax(axis=1) | Softmax(axis=[1, 2]) | LayerNormalization(axis=[1, 2])
steps   LayerNormalization(axis=1, center=False) | BatchNormalization(axis=1)
steps   GroupNormalization(-1) | GroupNormalization(1, scale=False) | UnitNormalization(axis=[1, 2])
steps   Conv1D(4, 2, padding="causal", dilation_rate=2) | Conv1D(4, 2, groups=2) | Conv1D(2, 3, 2)
steps   Conv1DTranspose(2, 3, 2, output_padding=1) | Conv1DTranspose(2, 3, 2, "same")
steps   DepthwiseConv1D(2, depth_multiplier=2) | SeparableConv1D(2, 2, dilation_rate=2)
steps   SeparableConv1D(2, 2, padding="causal") | GlobalMaxPooling1D() | Cropping1D((0, 2))
steps   AveragePooling1D(3, 2, "same") | MaxPooling1D() | AveragePooling1D() | ZeroPadding1D((0, 2))
steps   GlobalAveragePooling1D("channels_first") | GlobalMaxPooling1D(keepdims=True)
steps   Flatten("channels_first") | Reshape((-1, 2))
steps   EinsumDense("abc,cd->abd", (5, 2), "relu", "d")
steps   LSTM(2, unroll=True, unit_forget_bias=False) | GRU(2, use_bias=False) | LSTM(2, "relu")
steps   LSTM(2, implementation=1) | GRU(2, reset_after=False, implementation=1)
steps   LSTM(2, activity_regularizer="l2", recurrent_regularizer="l1") | RNN(LSTMCell(2))
steps   Bidirectional(GRU(2, activity_regularizer="l2")) | RNN(StackedRNNCells([LSTMCell(2)] * 1))
steps   Bidirectional(LSTM(2), backward_layer=GRU(3, go_backwards=True))
masked  LSTM(2, return_sequences=True, go_backwards=True) | GRU(2, unroll=True)
masked  RNN(GRUCell(2), return_sequences=True) | SimpleRNN(2, return_sequences=True, unroll=True)
masked  LSTM(2, return_sequences=True, zero_output_for_mask=True) | Bidirectional(LSTM(2), "ave")
masked  Conv1D(2, 1) | MaxPooling1D(1) | UpSampling1D(1) | ZeroPadding1D(0) | Cropping1D(0)
masked  Reshape((4, 4)) | ThresholdedReLU(0.1) | ELU() | LeakyReLU() | LayerNormalization()
masked  Activation("tanh") | TimeDistributed(Activation("tanh")) | Masking() | Dropout(0.0)
masked  GaussianNoise(0.0) | AlphaDropout(0.0) | SpatialDropout1D(0.0)
masked  EinsumDense("abc,cd->abd", (4, 2)) | UnitNormalization()
masked  Dense(2, activity_regularizer="l2")
image   Conv2D(4, 2, groups=2, dilation_rate=2) | Conv2D(2, 3, 2, "same") | Conv2D(1, 4, 3)
image   Conv2DTranspose(2, 3, 2, "same") | Conv2DTranspose(2, 2, 3)
image   Conv2DTranspose(2, 4, 2, "same") | Conv2DTranspose(2, 3, 2, "same", output_padding=0)
image   Conv2DTranspose(2, 3, 2, output_padding=1) | DepthwiseConv2D(2, 2, "same", 2)
image   SeparableConv2D(2, 3, 2, "same", depth_multiplier=2)
image   DepthwiseConv2D(2, depthwise_regularizer="l2")
image   SeparableConv2D(2, 2, activity_regularizer="l2") | AveragePooling2D(3, 2, "same")
image   MaxPooling2D(3, 2, "same") | Cropping2D(((0, 1), (2, 0))) | UpSampling2D((2, 3))
image   UpSampling2D(3, interpolation="bicubic") | UpSampling2D(2, interpolation="lanczos3")
image   UpSampling2D(2, "channels_first") | Resizing(3, 3, "nearest") | Resizing(7, 4, "bicubic")
image   Resizing(3, 3, "lanczos5") | Resizing(3, 5, crop_to_aspect_ratio=True)
image   Resizing(4, 2, crop_to_aspect_ratio=True) | CenterCrop(2, 3) | CenterCrop(7, 4)
image   CenterCrop(7, 9) | ZeroPadding2D(((1, 0), (0, 2)))
image   BatchNormalization(axis=1, momentum=0.5) | BatchNormalization(axis=2, momentum=0.5)
image   GroupNormalization(2) | GroupNormalization(5, axis=1) | LayerNormalization(axis=[1, 3])
image   SpectralNormalization(Conv2D(2, 2)) | TimeDistributed(Conv1D(2, 2))
image   TimeDistributed(LSTM(2)) | TimeDistributed(Flatten())
image   Normalization(axis=None, mean=0.1, variance=2.0)
image   Conv2D(2, 3, kernel_constraint=keras.constraints.MaxNorm(0.5, [0, 1, 2]))
image   ConvLSTM1D(2, 2, 2, "same", go_backwards=True) | GlobalAveragePooling2D(keepdims=True)
volume  BatchNormalization(momentum=0.5) | Conv3DTranspose(1, 2, 2) | AveragePooling3D(2, 1, "same")
volume  UpSampling3D((1, 2, 1)) | SpatialDropout3D(0.0)
volume  TimeDistributed(BatchNormalization(-1, 0.5))
volume  ConvLSTM2D(2, 2, padding="same", return_sequences=True, dilation_rate=2)
film    ConvLSTM3D(1, 2)
pair    Dot(1) | Dot(2, normalize=True) | Dot((1, 2)) | Concatenate(1) | Average()
pair    Attention(score_mode="concat") | Attention() | AdditiveAttention(False)
classes CategoryEncoding(7) | CategoryEncoding(7, "count") | Hashing(5, output_mode="multi_hot")
classes Hashing(5, mask_value=0, output_mode="count") | Hashing(5, salt=3, output_mode="count")
classes IntegerLookup(vocabulary=[1, 3], output_mode="count", num_oov_indices=2)
classes IntegerLookup(vocabulary=[1, 3], output_mode="multi_hot", mask_token=0)
classes IntegerLookup(vocabulary=[1, 3], output_mode="tf_idf", idf_weights=[0.5, 2.0])
classes Embedding(7, 2, input_length=4, embeddings_constraint="unit_norm")
classes Embedding(7, 2, activity_regularizer="l2") | Embedding(7, 2, weights=[np.ones((7, 2))])
loss    "hinge" | "squared_hinge" | "mape" | "kld" | "logcosh" | "huber" | "cosine_similarity"
loss    "categorical_hinge" | "binary_focal_crossentropy" | "categorical_focal_crossentropy"
loss    BinaryFocalCrossentropy(True, 0.3, 1.5) | CategoricalFocalCrossentropy(label_smoothing=0.1)
loss    BinaryCrossentropy(True) | CategoricalCrossentropy(True, 0.2) | CategoricalCrossentropy()
loss    MeanAbsoluteError("none") | Huber(0.1, "sum") | Poisson("sum") | LogCosh() | Hinge()
loss    CosineSimilarity(axis=0) | MeanAbsolutePercentageError() | KLDivergence()
metric  "acc" | "accuracy" | "crossentropy" | "mse" | "mape" | "msle" | "hinge" | "poisson"
metric  "mae" | "binary_accuracy" | "cosine_similarity" | "logcosh" | "AUC" | "Recall"
metric  "binary_crossentropy" | "top_k_categorical_accuracy" | "categorical_crossentropy"
metric  "squared_hinge" | Accuracy() | BinaryAccuracy(threshold=0.3) | TopKCategoricalAccuracy(2)
metric  CosineSimilarity() | AUC(curve="PR") | AUC(multi_label=True, num_labels=3)
metric  AUC(50, from_logits=True) | AUC(thresholds=[0.2, 0.6], summation_method="minoring")
metric  Precision(top_k=1) | Recall([0.3, 0.6]) | Recall(class_id=1) | TruePositives()
metric  FalseNegatives(0.4) | PrecisionAtRecall(0.5) | RecallAtPrecision(0.5)
metric  SensitivityAtSpecificity(0.5) | SpecificityAtSensitivity(0.5) | F1Score("macro", 0.5)
metric  F1Score() | FBetaScore("weighted", 2.0) | BinaryIoU() | OneHotMeanIoU(3)
metric  OneHotIoU(3, [0, 1]) | MeanIoU(2) | R2Score() | R2Score("variance_weighted_average")
metric  LogCoshError() | RootMeanSquaredError() | CategoricalHinge() | KLDivergence()
metric  BinaryCrossentropy(label_smoothing=0.1)
rule    "adam" | "rmsprop" | "adagrad" | "adadelta" | "adamax" | "nadam" | "sgd" | "ftrl"
rule    Ftrl(0.1, -0.5, 0.1, 0.01, l2_shrinkage_regularization_strength=0.1, beta=0.1) | Lion()
rule    Lion(0.01, weight_decay=0.1) | Adafactor(0.1) | Adafactor(0.1, relative_step=False)
rule    RMSprop(0.01, momentum=0.5, centered=True) | AdamW(0.01, 0.5) | Adam(0.01, weight_decay=0.5)
rule    SGD(0.1, use_ema=True, ema_momentum=0.5) | SGD(0.1, use_ema=True, ema_overwrite_frequency=1)
rule    SGD(0.1, 0.9) | SGD(0.1, clipnorm=0.01) | Adagrad(0.1, 0.0) | SGD(0.1, weight_decay=0.5)
rule    SGD(schedules.ExponentialDecay(0.1, 1, 0.5)) | SGD(schedules.CosineDecay(0.1, 3, 0.1))
rule    SGD(schedules.CosineDecay(0.01, 3, warmup_target=0.1, warmup_steps=1))
rule    SGD(schedules.PiecewiseConstantDecay([0], [0.1, 0.01]))
rule    SGD(schedules.PolynomialDecay(0.1, 3)) | SGD(schedules.CosineDecayRestarts(0.1, 1))
rule    SGD(schedules.InverseTimeDecay(0.1, 1, 0.5))
"""
#: Each part's kind and its source.
PARTS = [
    (row[:8].strip(), part) for row in _TABLE.strip().splitlines() for part in row[8:].split(" | ")
]
SEEDS = range(10_000, 10_000 + len(PARTS))


def _made(source, home):
    names = {"keras": keras, "np": np, "schedules": keras.optimizers.schedules}
    return eval(source, {**{name: getattr(home, name) for name in dir(home)}, **names})


class PartDraw(Draw):
    """Its six rows make two batches, of which the second is short."""

    batch_size = 4

    def build(self):
        kind, source = PARTS[SEEDS.index(self.seed)]
        self.choices, self.targets = [kind, source], [((), False, False)]
        words, numbers = keras.Input((LENGTH,), dtype="int32"), keras.Input((FEATURES,))
        masked = layers.Embedding(WORDS, 4, mask_zero=True)(words)
        if kind == "masked":
            masked = _made(source, layers)(masked)
        sides = [layers.GlobalAveragePooling1D()(masked) if len(masked.shape) > 2 else masked]
        if _SHAPES.get(kind):
            given = [_shaped(numbers, _SHAPES[kind]) for _ in range(1 + (kind == "pair"))]
            sides.append(layers.Flatten()(_made(source, layers)(given if given[1:] else given[0])))
        elif kind == "classes":
            sides.append(layers.Flatten()(_made(source, layers)(words)))
        hidden = layers.Rescaling(0.1)(layers.concatenate([*sides, numbers]))
        model = keras.Model([words, numbers], layers.Dense(CLASSES, "sigmoid")(hidden))
        model.compile(
            _made(source, keras.optimizers) if kind == "rule" else keras.optimizers.SGD(0.1),
            _made(source, keras.losses) if kind == "loss" else "mse",
            weighted_metrics=[_made(source, keras.metrics)] if kind == "metric" else None,
        )
        return model

    def columns(self, rows, draw=None):
        x, y, *weights = super().columns(rows, draw)
        return [x, np.round(y), *weights]


def _shaped(numbers, shape):
    return layers.Reshape(shape)(layers.Dense(int(np.prod(shape)), "tanh")(numbers))
