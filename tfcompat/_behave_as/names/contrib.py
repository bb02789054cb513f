"""``tf.contrib``: the parts that public code uses most, from real libraries and ``compat.v1``."""

from __future__ import annotations

import re
from typing import Iterator, Mapping

from tfcompat._behave_as.names.table import members

#: The packages that only 1.x had.
PACKAGES = ("tensorflow.contrib", "tensorflow.examples")


def _real(package: str, modules: str) -> tuple[str, ...]:
    """Modules of 1.15 itself, which ``libraries.contrib_sources`` runs."""
    return tuple(f"tensorflow.contrib.{package}.{each}::" for each in modules.split())


_LEARN = "learn.python.learn"
_MNIST = _real(f"{_LEARN}.datasets", "mnist")
_PREPROCESSING = _real(f"{_LEARN}.preprocessing", "text categorical_vocabulary")
_VARIABLES = ("tf_slim.ops.arg_scope::", "tf_slim.ops.variables::", "tf_slim.ops.framework_ops::")
#: The modules that hold the names of each part.
_SOURCES = {
    "cluster_resolver": ("v1.distribute.cluster_resolver",),
    "crf": _real("crf.python.ops", "crf"),
    "data": ("v1.data.experimental", "v1.data", *_real("data.python.ops", "batching sliding")),
    "distribute": ("v1.distribute",),
    "distributions": ("v1.distributions",),
    "estimator": ("v1.estimator.experimental", "v1.estimator"),
    "framework": (*_VARIABLES, *_real("framework.python.framework", "tensor_util")),
    "framework.python.ops": _VARIABLES,
    "framework.python.ops.arg_scope": ("tf_slim.ops.arg_scope::",),
    "framework.python.ops.variables": ("tf_slim.ops.variables::",),
    "learn.datasets": _real(f"{_LEARN}.datasets", "base"),
    "learn.datasets.mnist": _MNIST,
    "learn.preprocessing": _PREPROCESSING,
    f"{_LEARN}.preprocessing": _PREPROCESSING,
    "legacy_seq2seq": _real("legacy_seq2seq.python.ops", "seq2seq"),
    "lookup": ("tensorflow.python.ops.lookup_ops::", *_real("lookup", "lookup_ops")),
    "opt": _real(
        "opt.python.training",
        "lazy_adam_optimizer nadam_optimizer moving_average_optimizer weight_decay_optimizers "
        "lars_optimizer adamax external_optimizer",
    ),
    "rnn": (
        "v1.nn.rnn_cell",
        *_real("rnn.python.ops", "rnn core_rnn_cell fused_rnn_cell lstm_ops rnn_cell"),
    ),
    "seq2seq": _real("seq2seq.python.ops", "loss decoder helper basic_decoder attention_wrapper"),
    "tensorboard.plugins.projector": ("tensorboard.plugins.projector::",),
    "signal": ("v1.signal",),
    "tpu": ("v1.estimator.tpu", "v1.tpu"),
    "training": ("tf_slim.training.training::", "tf_slim.training.evaluation::"),
}
#: The parts that live on whole, with all modules below them.
_TREES = {
    r"slim(\.python\.slim)?(.*)": r"tf_slim\2::",
    r"layers(\.python\.layers)?(.*)": r"tf_slim.layers\2::",
    r"(losses|metrics)": r"tf_slim.\1::",
    r"keras(\.api\.keras|\.python\.keras)?(.*)": r"v1.keras\2",
}
_SINGLE = {
    "eager": {**members("v1.", "enable_eager_execution"), "Variable": "v2.Variable"},
    "framework": {
        **members("v1.train.", "get_global_step get_or_create_global_step create_global_step"),
        **members("v1.train.", "list_variables load_checkpoint load_variable init_from_checkpoint"),
        **members("v1.", "argsort sort is_tensor"),
        **members("tensorflow.python.framework.smart_cond:", "smart_cond smart_constant_value"),
        **members("tensorflow.python.util.deprecation:", "deprecated deprecated_args"),
        "get_name_scope": "tensorflow.python.framework.ops:get_name_scope",
        "nest": "tensorflow.python.util.nest::",
    },
    "image": members("tensorflow_addons.image:", "rotate transform translate dense_image_warp"),
    "layers.python": {},
    "learn": members("v1.estimator.", "ModeKeys"),
    "rnn": members("v1.nn.", "static_rnn static_bidirectional_rnn static_state_saving_rnn"),
    "seq2seq": members("tensorflow_addons.seq2seq:", "tile_batch"),
    "slim.python": {},
    "training": {
        **members("v1.train.", "checkpoints_iterator"),
        "HParams": "tfcompat_hparams:HParams",
    },
    "util": {
        **members("v1.", "make_ndarray make_tensor_proto"),
        "constant_value": "v1.get_static_value",
    },
}
_SUCCESSORS = {
    "crf": "tfa.text, in TensorFlow Addons",
    "cudnn_rnn": "tf.keras.layers.LSTM and GRU, which use cuDNN by themselves",
    "distribute": "tf.distribute",
    "distributions": "tfp.distributions, in TensorFlow Probability",
    "eager": "TensorFlow 2's own eager execution, with tf.GradientTape",
    "gan": "the package tensorflow-gan",
    "image": "tfa.image, in TensorFlow Addons",
    "layers": "tf.keras.layers and tf.feature_column",
    "learn": "tf.estimator, and tf.keras.preprocessing for text",
    "legacy_seq2seq": "tfa.seq2seq, in TensorFlow Addons",
    "lite": "tf.lite",
    "lookup": "tf.lookup",
    "mixed_precision": "tf.keras.mixed_precision",
    "model_pruning": "the package tensorflow-model-optimization",
    "opt": "tfa.optimizers, in TensorFlow Addons",
    "predictor": "tf.saved_model.load",
    "quantize": "the package tensorflow-model-optimization",
    "rnn": "tf.keras.layers, and tfa.rnn in TensorFlow Addons",
    "seq2seq": "tfa.seq2seq, in TensorFlow Addons",
    "summary": "tf.compat.v2.summary",
    "tensorboard": "the package tensorboard",
    "tfprof": "tf.profiler",
    "tpu": "tf.tpu and tf.estimator.tpu",
}


def moved(undone: frozenset[str]) -> Iterator[tuple[str, Mapping[str, str], tuple[str, ...]]]:
    """Each module that is served, with its single names and its sources."""
    if "contrib" in undone:
        for part in {**_SOURCES, **_SINGLE, **_SUCCESSORS}:
            yield f"tensorflow.contrib.{part}", _SINGLE.get(part, {}), _SOURCES.get(part, ())
        yield "tensorflow.examples.tutorials.mnist.input_data", {}, _MNIST


def sources_of(path: str) -> tuple[str, ...]:
    """The module that stands for one within a part that lives on whole."""
    for pattern, source in _TREES.items():
        match = re.fullmatch(rf"tensorflow\.contrib\.{pattern}", path)
        if match:
            return (match.expand(source),)
    return ()


def explanation(undone: frozenset[str], path: str) -> str | None:
    """What to say of a name in ``tf.contrib`` that is not served."""
    if "contrib" not in undone or not path.startswith("tensorflow.contrib.") or ".__" in path:
        return None
    successor = _SUCCESSORS.get(path.split(".")[2])
    advice = f"Its successor is {successor}." if successor else "It has no successor."
    return (
        f"{path.replace('tensorflow', 'tf', 1)} was removed in TensorFlow 2.0, and behave_as "
        f"cannot bring it back. {advice} To run the real release: tfcompat run SCRIPT --tf 1.15"
    )
