"""What Keras 3 does not have under any name, and what to do about each."""

from __future__ import annotations

import re

from tfcompat._releases import NEWEST

TF_KERAS = (
    f"To stay on Keras 2: pip install tf-keras=={NEWEST.version} && export TF_USE_LEGACY_KERAS=1"
)
_MODULES = (
    "Input|Model|Sequential|__version__|activations|applications|backend|callbacks|constraints"
    "|datasets|export|initializers|layers|losses|metrics|mixed_precision|models|optimizers"
    "|preprocessing|regularizers|saving|utils|wrappers|Loss|Metric|Optimizer|InputSpec|version"
    "|Initializer|Regularizer|Function|Operation|device|name_scope|legacy|visualization"
)
_OF_SESSIONS = "Keras 3 has no sessions."
#: Below ``tf.keras``. The first row that a name starts with counts.
_REMEDIES = (
    (r"layers\.CuDNN(LSTM|GRU)", 'Use LSTM or GRU with recurrent_activation="sigmoid".'),
    (r"layers\.DenseFeatures|experimental\.SequenceFeatures", f"Use FeatureSpace. {TF_KERAS}"),
    (r"layers\.SyncBatchNormalization", "Use BatchNormalization(synchronized=True)."),
    (r"layers\.(AbstractRNNCell|PreprocessingLayer)", "Derive from Layer."),
    (r"layers\.CategoryCrossing", "Use HashedCrossing."),
    (r"layers\.(LocallyConnected[12]D|RandomFourierFeatures|_\w+|Recurrent|Merge)", TF_KERAS),
    (r"backend\.[gs]et_session", f"{_OF_SESSIONS} Limit a GPU's memory with tf.config."),
    (r"backend\.placeholder", f"{_OF_SESSIONS} Use Input, or a function's argument."),
    (r"backend\.gradients", f"{_OF_SESSIONS} Use tf.GradientTape."),
    (r"backend\.(set_)?learning_phase(_scope)?", "Pass training= to the model or the layer."),
    (r"backend\.in_(train|test)_phase", "Branch on the argument training of call."),
    (r"backend\.random_binomial", "Use random_bernoulli."),
    (r"backend\.print_tensor", "Use tf.print."),
    (r"backend\.(control_dependencies|is_tensor|slice)", "Take it from tf."),
    (r"backend\.(experimental|local_conv[12]d|normalize_\w+|reset_uids|manual_\w+|_\w+)", TF_KERAS),
    (r"callbacks\.BaseLogger", "Derive from Callback."),
    (r"constraints\.(RadialConstraint|radial_constraint)", TF_KERAS),
    (r"(losses|metrics)\.cosine(_proximity)?", "Use cosine_similarity, and check its sign."),
    (r"metrics\.(MeanRelativeError|MeanTensor|experimental)", TF_KERAS),
    (r"mixed_precision\.get_layer_policy", "Read the layer's dtype_policy."),
    (r"models\.model_from_(yaml|config)", "Use to_json and model_from_json."),
    (r"utils\.(multi_gpu_model|multi_gpu_utils|training_utils)", "Use tfcompat.strategy_scope."),
    (r"utils\.(io_utils\.)?HDF5Matrix", "Use a Sequence that reads the file with h5py."),
    (r"utils\.\w+Enqueuer", "Pass workers= to tfcompat.fit_dataset."),
    (r"utils\.(convert_all_kernels_in_model|experimental|to_ordinal|warmstart_\w+)", TF_KERAS),
    (r"utils\.(\w+_utils|to_list|has_arg|print_summary|count_params)", "It was never public."),
    (r"wrappers\.scikit_learn", "Use the package scikeras."),
    (r"applications\.((RegNet|ResNetRS)\w+|regnet|resnet_rs)", TF_KERAS),
    (r"applications\.\w+\._\w+", "It was never public."),
    (r"experimental\.\w+", TF_KERAS),
    (r"estimator", "Estimators ended with 2.15. Train the model with tfcompat.fit_dataset."),
    (rf"(?!({_MODULES})\b)\w+", "It was never public. Look for its like in tf.keras."),
)


def remedy_for(name: str) -> str | None:
    """``None`` for a name that is not known to be gone."""
    rows = (remedy for gone, remedy in _REMEDIES if re.match(rf"tf\.keras\.({gone})(\.|$)", name))
    return next(rows, None)
