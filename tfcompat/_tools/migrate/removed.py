"""What Keras 3 does not have under any name, and what can take its place."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import keras_names, private
from tfcompat._tools.migrate.known_names import KERAS3
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node, root_of

#: What ``enable_keras2_behavior`` adds to a module of Keras 3, or replaces there.
BROUGHT_BACK = re.compile(
    r"(tensorflow|tf)\.keras\.(optimizers\.legacy\.[A-Z]\w+"
    r"|backend\.(function|ndim|(batch_)?set_value))(\.|$)"
)
#: What the rule on the backend rewrites.
OF_THE_BACKEND = re.compile(
    r"tf\.keras\.backend\.(logsumexp|identity|size|tf(\..+)?|(set_)?image_dim_ordering)"
)
#: Below ``tf.keras``. The first row that a name starts with counts.
_REMEDIES = (
    (r"layers\.CuDNN(LSTM|GRU)", 'Use LSTM or GRU with recurrent_activation="sigmoid".'),
    (r"layers\.SyncBatchNormalization", "Use BatchNormalization(synchronized=True)."),
    (r"layers\.(AbstractRNNCell|PreprocessingLayer)", "Derive from Layer."),
    (r"layers\.CategoryCrossing", "Use HashedCrossing."),
    (r"backend\.(set_)?learning_phase(_scope)?", "Pass training= to the model or the layer."),
    (r"backend\.in_(train|test)_phase", "Branch on the argument training of call."),
    (r"backend\.random_binomial", "Use random_bernoulli."),
    (r"backend\.print_tensor", "Use tf.print."),
    (r"backend\.(control_dependencies|is_tensor|slice)", "Take it from tf."),
    (r"callbacks\.BaseLogger", "Derive from Callback."),
    (r"(losses|metrics)\.cosine(_proximity)?", "Use cosine_similarity, and check its sign."),
    (r"mixed_precision\.get_layer_policy", "Read the layer's dtype_policy."),
    (r"models\.model_from_(yaml|config)", "Use to_json and model_from_json."),
    (r"utils\.(multi_gpu_model|multi_gpu_utils|training_utils)", "Use tfcompat.strategy_scope."),
    (r"utils\.(io_utils\.)?HDF5Matrix", "Use a Sequence that reads the file with h5py."),
    (r"utils\.\w+Enqueuer", "Pass workers= to tfcompat.fit_dataset."),
)


def works(written: str) -> bool:
    """Whether the newest release has it under this spelling, given ``enable_keras2_behavior``."""
    if keras_names.is_within(written, private.IN_KERAS):
        return False
    return KERAS3 in keras_names.lines_with(written) or bool(BROUGHT_BACK.match(written))


def is_gone(written: str) -> bool:
    """Whether it is a part of Keras that Keras 3 lacks."""
    return keras_names.is_of_keras(written) and not (
        works(keras_names.home(written)) or works(written)
    )


def uses(script: Script) -> Iterator[tuple[Node, str]]:
    """Each place at which the script needs such a part, and how that is written there."""
    for node in script.references():
        written = script.written(node)
        if is_gone(written) and not OF_THE_BACKEND.fullmatch(script.name(node)):
            is_optional = any(map(script.has_fallback, script.targets(root_of(node))))
            if not is_optional or written.startswith(private.IN_TENSORFLOW):
                yield node, written
    for node, path in script.imports():
        if isinstance(node, cst.ImportStar) and is_gone(path) and not script.has_fallback(node):
            yield node, path


def remedy_for(written: str) -> str | None:
    """``None`` for what has no simple replacement."""
    name = keras_names.public(written)
    rows = (remedy for gone, remedy in _REMEDIES if re.match(rf"tf\.keras\.({gone})(\.|$)", name))
    return next(rows, None)
