"""The patches of portable mode that all generations share."""

from __future__ import annotations

import enum

from tfcompat._platform.patching.declarations import LAYERS, PY, Classes, Declaration, Span

_CALLBACKS, _OPTIMIZERS = "tf.keras.callbacks", "tf.keras.optimizers"
_WATCHERS = ("EarlyStopping", "ReduceLROnPlateau", "ModelCheckpoint")


@enum.unique
class PortablePatch(enum.Enum):
    """The rows, by the kind of object that they change."""

    PORTABLE_INITIALIZERS = Declaration(
        Span.PORTABLE,
        ("<each of the five random initializers>.__call__",),
        "One seed gives other initial weights on other releases.",
    )
    PORTABLE_NOISE = Declaration(
        Span.PORTABLE,
        ("<each dropout and noise layer>.call",),
        "One seed gives other masks on other releases, and on other numbers of replicas.",
        classes=Classes.LIBRARY_SUBCLASSES,
    )
    PORTABLE_TIME_STEPS = Declaration(
        Span.PORTABLE,
        (f"{LAYERS}.TimeDistributed.call",),
        "Some releases call the inner layer once, and others once for each time step.",
    )
    PORTABLE_RECURRENT_DROPOUT = Declaration(
        Span.PORTABLE,
        (f"{LAYERS}.RNN.call",),
        "Releases draw one mask or one for each gate, and some draw anew at each time step.",
        classes=Classes.LIBRARY_SUBCLASSES,
    )
    WARN_OF_PLAIN_FIT = Declaration(
        Span.PORTABLE,
        ("tf.keras.Model.fit",),
        "Keras's own loop is not portable, which gets a warning.",
    )
    WARN_OF_DRAWS = Declaration(
        Span.PORTABLE,
        (f"{PY}.framework.random_seed:get_seed",),
        "TensorFlow's random ops are not portable, which gets a warning.",
    )
    WARN_OF_GENERATOR_DRAWS = Declaration(
        Span.PORTABLE,
        tuple(
            f"tf.random.experimental.Generator.{name}"
            for name in ("uniform", "uniform_full_int", "normal", "truncated_normal")
        ),
        "A generator's draws are not portable, which gets a warning.",
        when="random_generators",
    )
    NAME_DRAWING_LAYER = Declaration(
        Span.PORTABLE,
        (f"{LAYERS}.Layer.__call__",),
        "The warning about a draw names the layer that makes it.",
    )
    NAME_DRAWING_FUNCTION = Declaration(
        Span.PORTABLE,
        (
            "tf.data.Dataset.shuffle",
            "tf.nn.dropout",
            *(f"tf.keras.backend.random_{name}" for name in ("normal", "uniform")),
            *(f"tf.random.{name}" for name in ("normal", "uniform", "truncated_normal", "shuffle")),
            *(f"tf.image.random_{name}" for name in ("flip_left_right", "flip_up_down", "crop")),
            *(f"tf.image.random_{name}" for name in ("brightness", "contrast")),
        ),
        "The warning about a draw names the function that makes it.",
    )
    NOTE_EXPORT = Declaration(
        Span.PORTABLE,
        (f"{PY}.saved_model.save:_build_meta_graph",),
        "An exported model cannot hold the counter of portable draws.",
        when="train_step",
    )
    MEAN_OVER_UNMASKED = Declaration(
        Span.PORTABLE_TRACE,
        ("<Loss>.__call__",),
        "Older releases count masked time steps in a loss's mean.",
    )
    PORTABLE_BATCH_NORM = Declaration(
        Span.PORTABLE_TRACE,
        (f"{LAYERS}.BatchNormalization.call",),
        "The fused kernel has another variance, and the bias before it would train on noise.",
        classes=Classes.DEFINING_BASE,
    )

    TODAYS_OPTIMIZER_DEFAULTS = Declaration(
        Span.PORTABLE,
        ("<Adadelta, Adagrad, Adamax and Nadam>.__init__",),
        "Their default rates, Adagrad's first sum and Nadam's schedule differ between releases.",
        when="not keras3",
    )
    ADAGRAD_EPSILON = Declaration(
        Span.PORTABLE_TRACE,
        ("<Adagrad before 2.11>._resource_apply_dense",),
        "It adds epsilon after the square root.",
        when="not keras3",
    )
    NADAM_PRODUCT = Declaration(
        Span.PORTABLE_TRACE,
        (f"{_OPTIMIZERS}.Nadam.update_step",),
        "In a graph, its product of momenta advances with each variable, and not once a step.",
        when="optimizers_build_once and not keras3",
    )

    TODAYS_LAYER_DEFAULTS = Declaration(
        Span.PORTABLE,
        ("<LSTM, GRU, their cells and each ConvLSTM>.__init__",),
        "Their default gates differ between releases.",
        when="not keras3",
    )
    TODAYS_SLOPE = Declaration(
        Span.PORTABLE,
        ("<the module of activations>.get",),
        "`hard_sigmoid` has a slope of 1/5 in Keras 2, and of 1/6 in Keras 3.",
        when="not keras3",
    )
    TODAYS_SLOPE_IN_CALLS = Declaration(
        Span.PORTABLE,
        ("tf.keras.activations.hard_sigmoid",),
        "It may also be called directly.",
        when="not keras3",
    )
    NOTE_LOADING = Declaration(
        Span.PORTABLE,
        ("<the module of layers' configs>.deserialize_keras_object",),
        "A saved model keeps the slope that it was trained with.",
        when="not keras3",
    )
    PORTABLE_ATTENTION_DROPOUT = Declaration(
        Span.PORTABLE,
        ("tf.keras.layers.Attention._apply_scores",),
        "One seed gives other masks on other releases.",
        when="attention_dropout",
        classes=Classes.DEFINING_BASE,
    )
    NOTE_IMAGE_SETTINGS = Declaration(
        Span.PORTABLE,
        ("<each random image layer>.__init__",),
        "Some releases draw a seed where none is given, or take one contrast for the upper bound.",
    )
    PORTABLE_IMAGES = Declaration(
        Span.PORTABLE,
        ("<each random image layer>.call",),
        "Releases draw other numbers, and some draw once for the whole batch.",
    )

    NOTE_MODE = Declaration(
        Span.PORTABLE,
        tuple(f"{_CALLBACKS}.{name}.__init__" for name in _WATCHERS),
        'Older callbacks forget whether their `mode` was `"auto"`.',
    )
    TODAYS_DIRECTION = Declaration(
        Span.PORTABLE,
        tuple(f"{_CALLBACKS}.{name}.on_epoch_end" for name in _WATCHERS[1:]),
        "Releases disagree on whether a metric such as precision is to rise.",
    )
    TODAYS_EARLY_STOPPING = Declaration(
        Span.PORTABLE,
        tuple(
            f"{_CALLBACKS}.EarlyStopping.on_{event}"
            for event in ("train_begin", "epoch_end", "train_end")
        ),
        "Releases count patience, use `baseline` and restore the best weights in different ways.",
    )
