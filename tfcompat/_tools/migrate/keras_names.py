"""The public name in ``tf.keras`` of each thing that scripts reach by another way."""

from __future__ import annotations

import functools
import re

from tfcompat._tools.migrate import known_names

_ROOT = re.compile(
    r"(tf\.(python\.|contrib\.(keras\.(api|python)\.)?)?)?keras"
    r"(\.src|\.api\._v[12]\.keras|\._tf_keras\.keras)?(?=\.|$)"
)
_PREPROCESSING = re.compile(r"^keras_preprocessing(?=\.(image|sequence|text)\b)")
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
    (r"saving\.(\w+_object(s|_scope)?|get_registered_name|register_keras_\w+)", r"utils.\1"),
    (r"utils\.(np|vis|generic|data|layer|image)_utils", "utils"),
    (r"(utils|preprocessing)\.pad_sequences", "preprocessing.sequence.pad_sequences"),
    (r"preprocessing\.image\.(utils|image_data_generator|iterator)", "preprocessing.image"),
    (r"backend\.(tensorflow_backend|common)", "backend"),
    (r"(callbacks)\.(callbacks|tensorboard_v[12])", r"\1"),
    ("objectives", "losses"),
    (r"(optimizers\.)?optimizer_v2\.learning_rate_schedule", "optimizers.schedules"),
    (rf"(optimizers\.)?optimizer_v2(\.({_OPTIMIZER_MODULES})(_v2)?)?", "optimizers"),
    (rf"optimizers\.(({_OPTIMIZER_MODULES})_v2|experimental)", "optimizers"),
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
#: On these lines, what is written so is another class or function than its public name.
_NAMESAKES = (
    (r".*(\.(Network|Container|Functional)|_v1|tensorboard_v2)\b", "1.13", "2.15"),
    (r".*\.(mixed_precision|callbacks|optimizers)\.experimental\b", "1.13", "2.15"),
    (r"keras\.layers\.recurrent\.(LSTM|GRU)", "2.5", "2.8"),
    (r"keras\.layers\.normalization\.BatchNormalization", "2.5", "2.5"),
    (r"keras\.(src\.)?(optimizer|mixed_precision)(?!s\.(legacy|schedules))", "2.9", "2.12"),
    (r"keras\.src\.(optimizer|mixed_precision)", "2.13", "2.15"),
)


def short(written: str) -> str:
    """With ``tf`` for TensorFlow, by whichever of its versions it is reached."""
    return re.sub(r"^(tensorflow|tf)(\.compat\.v[12])?(?=\.|$)", "tf", written)


@functools.lru_cache(maxsize=None)
def public(written: str) -> str:
    """Its place in ``tf.keras``, which may lack it. Names outside Keras only become ``short``."""
    name = _PREPROCESSING.sub("keras.preprocessing", short(written))
    root = _ROOT.match(name)
    if root is None:
        return name
    inner = name[root.end() + 1 :]
    for old, new in _COMPILED_MOVES:
        inner = old.sub(new, inner)
    return f"tf.keras.{inner}".rstrip(".")


def is_of_keras(written: str) -> bool:
    """Whether it is a part of any Keras."""
    return is_within(public(written), "tf.keras")


def is_within(name: str, module: str) -> bool:
    """Whether it is that module, or a part of it."""
    return f"{name}.".startswith(f"{module}.")


def home(written: str) -> str:
    """The ``public`` name, as an import spells it."""
    return re.sub(r"^tf\b", "tensorflow", public(written))


def in_same_package(written: str) -> str | None:
    """The ``home`` within the script's own Keras. ``None`` for one that is not public."""
    package = next(
        (each for each in ("keras", "tensorflow.keras") if is_within(written, each)), None
    )
    return package and home(written).replace("tensorflow.keras", package, 1)


def lines_with(written: str) -> frozenset[str]:
    """The lines that have it under this spelling. There are none for one that is not listed."""
    return known_names.lines_with(re.sub(r"^tensorflow\b", "tf", written))


def lines_with_namesake(written: str) -> frozenset[str]:
    """The lines on which it must not be exchanged for its public name."""
    spans = (span for pattern, *span in _NAMESAKES if re.match(pattern, written))
    return frozenset().union(*(known_names.between(*span) for span in spans))


def member(module: str, name: str) -> str:
    """What an unbound name means after ``from module import *``. Empty if Keras has none such."""
    written = f"{module}.{name}"
    return written if is_of_keras(module) and known_names.is_listed(public(written)) else ""
