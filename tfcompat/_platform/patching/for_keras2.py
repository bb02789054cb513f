"""The patches of ``enable_keras2_behavior``. Their code is in ``_keras2``."""

from __future__ import annotations

import enum

from tfcompat._platform.patching.declarations import Classes, Declaration, Span

_LAYER, _MODEL = "tf.keras.layers.Layer", "tf.keras.Model"
_OPTIMIZER, _CALLBACKS = "tf.keras.optimizers.Optimizer", "tf.keras.callbacks"
_BEFORE_KERAS3 = "optimizers_build_once and not keras3"


def _change(reason: str, *targets: str, when: str = "keras3") -> Declaration:
    return Declaration(Span.KERAS2, targets, reason, when, Classes.NAMED)


def _inherited(reason: str, *targets: str, when: str = "keras3") -> Declaration:
    return Declaration(Span.KERAS2, targets, reason, when, Classes.DEFINING_BASE)


def _addition(reason: str, *targets: str, when: str = "keras3") -> Declaration:
    return Declaration(Span.KERAS2, targets, reason, when, adds=True)


@enum.unique
class Keras2Patch(enum.Enum):
    """The rows, in the order of the modules that apply them."""

    OPS_ON_INPUTS = _change(
        "A TensorFlow op on a Keras input becomes a layer.",
        "tensorflow.python.util.dispatch:dispatch",
    )
    DTYPE_OF_INPUTS = _addition(
        "Ops and backend functions read attributes of a dtype, which is now a string.",
        "tf.keras.KerasTensor.dtype",
    )
    GET_SHAPE = _addition(
        "Ops and scripts ask Keras's inputs and weights for a `TensorShape`.",
        "tf.keras.KerasTensor.get_shape",
        "keras.src.backend:Variable.get_shape",
    )
    WEIGHT_AS_KEY = _addition(
        "Scripts use it as a dict's key for a weight.", "keras.src.backend:Variable.ref"
    )
    RANK_OF_INPUTS = _change(
        "It fails on a Keras input, and with it `dot` and `softmax`.",
        "<the backend's modules>.ndim",
    )
    SET_VALUE = _change("It fails on Keras 3's variables.", "<the backend's modules>.set_value")
    BATCH_SET_VALUE = _change(
        "It fails on Keras 3's variables.", "<the backend's modules>.batch_set_value"
    )
    BACKEND_FUNCTION = _addition(
        "Scripts read the outputs of inner layers with it.", "<the backend's modules>.function"
    )

    ADD_LOSS = _change(
        "A loss may be computed from a model's inputs, or be a function.",
        f"{_LAYER}.add_loss",
        "keras.src.models.functional:Functional.add_loss",
    )
    ADD_METRIC = _change(
        "A layer or a model may log the mean of any value.", f"{_LAYER}.add_metric"
    )
    RESULT_NAMES_METRIC = _change(
        "`add_metric` takes the result of a metric's call, and needs no name for it.",
        "tf.keras.metrics.Metric.__call__",
    )
    RUN_ADDED = _change(
        "A model computes its added losses and metrics with its outputs.",
        "keras.src.ops.function:Function._run_through_graph",
    )
    CALL_LAZY_LOSSES = _change(
        "Losses that were added as functions count too.", f"{_LAYER}._get_own_losses"
    )

    OLD_LAYER_ARGUMENTS = _change(
        "Layers take `batch_input_shape`, `weights` and a slash in their name, and `call` needs no "
        "default for `training`.",
        f"{_LAYER}.__init__",
    )
    NUMBER_AS_SHAPE = _change(
        "An input's shape may be one number.", "tf.keras.layers.InputLayer.__init__"
    )
    FLOAT_AS_UNITS = _change(
        "A number of units may be a float, such as `size / 2`.", "tf.keras.layers.Dense.__init__"
    )
    INPUT_LENGTH = _change(
        "`input_length` gives a `Sequential` its shape.", "tf.keras.layers.Embedding.__init__"
    )
    BATCH_INPUT_SHAPE = _change(
        "`batch_input_shape` gives a `Sequential` its shape.", "tf.keras.Sequential.add"
    )
    SLASH_IN_NAME = _change(
        "A layer is found by the name that it was given.", f"{_MODEL}.get_layer"
    )
    POSITIONAL_TRAINING = _change(
        "`training` and other values may be passed by position.", f"{_LAYER}.__call__"
    )

    BUILD_OUTSIDE_GRAPHS = _change(
        "A `tf.Variable` cannot be made while shapes are traced, and given weights wait for the "
        "layer to be built.",
        f"{_LAYER}._maybe_build",
    )
    BUILD_INNER_LAYERS = _change(
        "`build` on a subclassed model builds its layers.", f"{_LAYER}.build"
    )
    STAY_OPEN = _change(
        "A layer may get weights and layers after it was built.", f"{_LAYER}._lock_state"
    )
    TRACK_VARIABLES = _change(
        "A `tf.Variable` in an attribute of your layer is one of its weights.",
        "keras.src.utils.tracking:Tracker.track",
    )
    NAME_COMES_FIRST = _change(
        "A weight's name is the first argument.",
        f"{_LAYER}.add_weight",
        f"{_LAYER}.add_variable",
        "tf.keras.metrics.Metric.add_weight",
    )

    ENDS_OF_SEQUENTIAL = _addition(
        "A `Sequential` has them before it is called.",
        "tf.keras.Sequential.input",
        "tf.keras.Sequential.output",
    )
    SHAPES_OF_LAYERS = _addition(
        "Layers tell their shapes.", f"{_LAYER}.input_shape", f"{_LAYER}.output_shape"
    )
    IGNORE_ADDED_SHAPES = _change(
        "A `Sequential` must not take its shape from an earlier call of its first layer.",
        "tf.keras.Sequential._maybe_rebuild",
    )
    ENDS_BY_CALL = _addition(
        "A shared layer tells the tensors of each call.",
        f"{_LAYER}.get_input_at",
        f"{_LAYER}.get_output_at",
    )

    OLD_OPTIMIZER_ARGUMENTS = Declaration(
        Span.KERAS2,
        (f"{_OPTIMIZER}.__init__",),
        "Optimizers take `decay`, `lr`, and any number as the rate.",
        "optimizers_build_once",
        Classes.LIBRARY_SUBCLASSES,
    )
    SAVE_DECAY = _inherited(
        "`decay` is one of the settings.", f"{_OPTIMIZER}.get_config", when="optimizers_build_once"
    )
    READ_DECAY = _addition(
        "Callbacks read it.", f"{_OPTIMIZER}.decay", when="optimizers_build_once"
    )
    DECAYED_RATE = _addition(
        "Callbacks log it.", f"{_OPTIMIZER}._decayed_lr", when="optimizers_build_once"
    )
    DECAY_IN_UPDATE = _inherited(
        "The rate is divided by `1 + decay * iterations`.", f"{_OPTIMIZER}._backend_update_step"
    )
    DECAY_IN_EACH_UPDATE = _inherited(
        "The rate is divided by `1 + decay * iterations`.",
        f"{_OPTIMIZER}._update_step",
        when=_BEFORE_KERAS3,
    )
    RATE_AS_LR = _addition("It is another name for `learning_rate`.", f"{_OPTIMIZER}.lr")
    MINIMIZE = _addition("It computes the gradients and applies them.", f"{_OPTIMIZER}.minimize")
    FLOAT_STEP = _inherited(
        "A schedule of yours that fails on an integer step gets a float, as before 2.11.",
        f"{_OPTIMIZER}._get_current_learning_rate",
    )
    EARLY_FLOAT_STEP = _inherited(
        "The same, before Keras 3.",
        f"{_OPTIMIZER}._build_learning_rate",
        f"{_OPTIMIZER}._compute_current_learning_rate",
        when=_BEFORE_KERAS3,
    )
    OPTIMIZER_WEIGHTS = _addition(
        "It gives what `set_weights` takes.",
        f"{_OPTIMIZER}.get_weights",
        when="optimizers_build_once",
    )
    VARIABLES_AS_METHOD = _inherited("It may be called.", f"{_OPTIMIZER}.variables")
    MEET_NEW_VARIABLES = _inherited(
        "One optimizer may train several models.", f"{_OPTIMIZER}._check_variables_are_known"
    )
    APPLY_TO_NEW_VARIABLES = _change(
        "One optimizer may train several models.",
        f"{_OPTIMIZER}.apply_gradients",
        when=_BEFORE_KERAS3,
    )

    OLD_COMPILE = _inherited(
        "It notes which layers are trainable, and takes one metric, or one list for all outputs.",
        f"{_MODEL}.compile",
    )
    TRAINABLE_AS_COMPILED = _inherited(
        "A model trains the layers that were trainable when it was compiled.",
        f"{_MODEL}.fit",
        f"{_MODEL}.train_on_batch",
    )
    LOOSE_DATA = _inherited(
        "Data may be lists of numbers or any iterator, and a number of steps may be a fraction.",
        *(f"{_MODEL}.{name}" for name in ("fit", "evaluate", "predict")),
        *(f"{_MODEL}.{name}_on_batch" for name in ("train", "test", "predict")),
    )
    LISTS_IN_BATCHES = _change(
        "A `Sequence` may give several inputs as a list.",
        "keras.src.trainers.data_adapters.py_dataset_adapter:PyDatasetAdapter._standardize_batch",
    )
    LISTS_IN_ALL_BATCHES = _change(
        "This version would tidy only the first batches.",
        "keras.src.trainers.data_adapters.py_dataset_adapter:PyDatasetAdapter._get_iterator",
        when="not tidies_batches_and_logs",
    )
    FLAT_LOGS = _inherited(
        "A custom step's compiled metrics are logged under their own names.",
        f"{_MODEL}._get_metrics_result_or_logs",
        when="not tidies_batches_and_logs",
    )
    LOGS_OF_ONE_BATCH = _inherited(
        "They take `reset_metrics`, and by default log the one batch.",
        f"{_MODEL}.train_on_batch",
        f"{_MODEL}.test_on_batch",
    )
    COMPILED_LOSS = _addition(
        "It adds only the penalties that it is given, and logs the result.",
        f"{_MODEL}.compiled_loss",
    )
    COMPILED_METRICS = _addition(
        "It would add the predictions to the logged loss.", f"{_MODEL}.compiled_metrics"
    )
    OWN_METRICS_ONLY = _inherited(
        "The loss of a compiled model within it would replace a model's own in the logs.",
        f"{_MODEL}.metrics",
        when="not output_losses",
    )
    NAMES_OF_METRICS = _addition(
        "It names each value that `evaluate` returns, and not `compile_metrics` for all.",
        f"{_MODEL}.metrics_names",
    )
    PREDICT_CLASSES = _addition(
        "What it returns depends on the number of outputs.",
        "tf.keras.Sequential.predict_classes",
        when="not predicts_classes",
    )
    RESET_STATES = _addition(
        "Models reset their recurrent layers, and metrics have this older name.",
        f"{_MODEL}.reset_states",
        "tf.keras.metrics.Metric.reset_states",
    )
    OWN_RESET_STATES = _change(
        "A metric of yours may define only `reset_states`.", "tf.keras.metrics.Metric.reset_state"
    )

    GUESS_DIRECTION = _inherited(
        "A metric that Keras does not know is to fall, unless its name says accuracy.",
        f"{_CALLBACKS}.EarlyStopping._set_monitor_op",
    )
    LOG_LR = _change(
        'The rate is logged as `"lr"` too.',
        f"{_CALLBACKS}.LearningRateScheduler.on_epoch_end",
        f"{_CALLBACKS}.ReduceLROnPlateau.on_epoch_end",
    )
    ANY_SCHEDULED_NUMBER = _change(
        "A schedule may return a tensor.", f"{_CALLBACKS}.LearningRateScheduler.on_epoch_begin"
    )
    ANY_CHECKPOINT_NAME = _change(
        "It takes any path, and `period`.", f"{_CALLBACKS}.ModelCheckpoint.__init__"
    )
    CHECKPOINT_PERIOD = _change(
        "It saves once in `period` epochs.", f"{_CALLBACKS}.ModelCheckpoint.on_epoch_end"
    )

    SAVE_OLD_WEIGHTS = _change(
        "Weights are saved as HDF5 or as a TensorFlow checkpoint, by the path's suffix.",
        f"{_MODEL}.save_weights",
    )
    LOAD_OLD_WEIGHTS = _change(
        "Weights are read from both, and from a SavedModel.", f"{_MODEL}.load_weights"
    )
    SAVE_FOLDER = _change(
        "A path without a known suffix is saved as a folder.",
        "keras.src.saving.saving_api:save_model",
        "tf.keras.models.save_model",
    )
