"""The public name in ``tf.keras`` of each thing that scripts reach by another way."""

from __future__ import annotations

import re

_ROOT = re.compile(
    r"(tf\.(python\.|contrib\.(keras\.(api|python)\.)?)?)?keras"
    r"(\.src|\.api\._v[12]\.keras|\._tf_keras\.keras)?(?=\.|$)"
)
_PACKAGES = {
    "keras_preprocessing": "keras.preprocessing",
    "keras_applications": "keras.applications",
}
_INNER_LAYERS = (
    "activation|advanced_activations|attention|convolutional|convolutional_recurrent|core"
    "|cudnn_recurrent|dense_attention|embeddings|local|merge|merging|noise|normalization"
    "|normalization_v2|pooling|recurrent|recurrent_v2|regularization|reshaping|rnn|wrappers"
)
_MERGERS = "add|average|concatenate|dot|maximum|minimum|multiply|subtract"
_OPTIMIZERS = ("Adadelta", "Adagrad", "Adam", "Adamax", "Ftrl", "Nadam", "RMSprop", "SGD")
_OPTIMIZER_MODULES = "|".join([*map(str.lower, _OPTIMIZERS), "gradient_descent", "optimizer"])
_SHORT_LOSSES = {
    "mean_squared_error": "mse",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mape",
    "mean_squared_logarithmic_error": "msle",
    "kl_divergence": "kld",
    "log_cosh": "logcosh",
}
#: Below ``tf.keras``, and in order: what a name starts with, and what takes the place of that.
_MOVES = (
    (rf"layers\.({_INNER_LAYERS})(\.(?!({_MERGERS})\b)[a-z]\w*)*", "layers"),
    (r"layers\.(experimental(\.preprocessing)?|preprocessing(\.[a-z]\w*)?)", "layers"),
    (r"engine(\.[a-z_\d]+)?\.(Layer|InputSpec|InputLayer|Input)", r"layers.\2"),
    (r"engine(\.[a-z_\d]+)?\.(Model|Network|Container|Functional)", "Model"),
    (r"engine\.sequential\.Sequential", "Sequential"),
    (r"engine(\.[a-z_]+)?\.get_source_inputs", "utils.get_source_inputs"),
    (r"engine\.(base_layer|input_layer|input_spec|topology)", "layers"),
    (r"engine\.(training|sequential|saving)", "models"),
    (r"models\.(Input|Layer)", r"layers.\1"),
    (r"saving\.(save\.)?(load_model|save_model)", r"models.\2"),
    (r"utils\.(np|vis|generic|data|layer|image)_utils", "utils"),
    (r"(utils|preprocessing)\.pad_sequences", "preprocessing.sequence.pad_sequences"),
    (r"preprocessing\.image\.(utils|image_data_generator|iterator)", "preprocessing.image"),
    (r"backend\.(tensorflow_backend|common)", "backend"),
    (r"(callbacks)\.(callbacks|tensorboard_v[12])", r"\1"),
    ("objectives", "losses"),
    (r"(optimizers\.)?optimizer_v2\.learning_rate_schedule", "optimizers.schedules"),
    (rf"(optimizers\.)?optimizer_v2(\.({_OPTIMIZER_MODULES})(_v2)?)?", "optimizers"),
    (rf"optimizers\.(({_OPTIMIZER_MODULES})_v2|legacy|experimental)", "optimizers"),
    (r"optimizers\.OptimizerV2", "optimizers.Optimizer"),
    *((rf"optimizers\.{name.lower()}(\.{name})?", f"optimizers.{name}") for name in _OPTIMIZERS),
    (r"experimental\.(CosineDecay(Restarts)?)", r"optimizers.schedules.\1"),
    (r"callbacks\.experimental", "callbacks"),
    (r"mixed_precision\.experimental(\.set_policy)", "mixed_precision.set_global_policy"),
    (r"mixed_precision\.experimental", "mixed_precision"),
    (r"initializers\.normal", "initializers.RandomNormal"),
    (r"initializers\.uniform", "initializers.RandomUniform"),
    *((rf"(losses|metrics)\.{old}", rf"\1.{new}") for old, new in _SHORT_LOSSES.items()),
)
_COMPILED_MOVES = [(re.compile(rf"^{old}(?=\.|$)"), new) for old, new in _MOVES]
#: What TensorFlow Addons gave to Keras unchanged.
_FROM_ADDONS = {
    "tensorflow_addons.layers.GroupNormalization": "tf.keras.layers.GroupNormalization",
    "tensorflow_addons.activations.mish": "tf.keras.activations.mish",
}
#: Old names that are the only ones on early releases, and the line that has the new name.
_LATE_ARRIVALS = (
    (r".*\.layers\.experimental\.EinsumDense", "2.10"),
    (r".*\.layers\.experimental\.preprocessing\.HashedCrossing", "2.12"),
    (r".*\.layers\.(experimental|preprocessing)\b", "2.6"),
    (r".*keras\.experimental\.CosineDecay", "2.5"),
    (r".*\.callbacks\.experimental\b", "2.8"),
    (r".*\.mixed_precision\.experimental\b", "2.4"),
    (r".*\.optimizers\.experimental\b", "2.12"),
    (r"tensorflow_addons\.layers\.GroupNormalization", "2.11"),
    (r"tensorflow_addons\.activations\.mish", "2.12"),
)
#: What ``from tensorflow.keras.<module> import *`` is known to bind.
_STARRED = {
    "optimizers": "|".join(_OPTIMIZERS),
    "models": "Model|Sequential|load_model|save_model",
    "callbacks": r"EarlyStopping|ModelCheckpoint|ReduceLROnPlateau|TensorBoard|\w+RateScheduler",
    "layers": rf"[A-Z][a-z]\w+|LSTM|GRU|{_MERGERS}",
}


def short(written: str) -> str:
    """With ``tf`` for TensorFlow, by whichever of its versions it is reached."""
    return re.sub(r"^(tensorflow|tf)(\.compat\.v[12])?(?=\.|$)", "tf", written)


def public(written: str) -> str:
    """The name that works on the newest release. Names outside Keras only become ``short``."""
    package, dot, rest = short(written).partition(".")
    name = _FROM_ADDONS.get(written, _PACKAGES.get(package, package) + dot + rest)
    root = _ROOT.match(name)
    if root is None:
        return name
    inner = name[root.end() + 1 :]
    for old, new in _COMPILED_MOVES:
        inner = old.sub(new, inner)
    return f"tf.keras.{inner}".rstrip(".")


def has_moved(written: str) -> bool:
    """Whether more must change than ``keras`` into ``tf.keras``."""
    return public(written) != re.sub(r"^keras(?=\.|$)", "tf.keras", short(written))


def arrival(written: str) -> str | None:
    """The first line with the public name, if the written one is older than that."""
    lines = (line for old, line in _LATE_ARRIVALS if re.match(old, written))
    return next(lines, None) if has_moved(written) else None


def starred(name: str, modules: list[str]) -> str:
    """What an unbound name means after ``import *`` from these modules. Empty if nothing."""
    likely = (module for module, names in _STARRED.items() if re.fullmatch(names, name))
    module = f"tf.keras.{next(likely, '')}"
    return f"{module}.{name}" if module in map(public, modules) else ""


def importable(name: str) -> str:
    """With ``tensorflow`` for ``tf``."""
    return re.sub(r"^tf\b", "tensorflow", name)
