"""What has no equal with Keras 3: ``hub.KerasLayer``, feature columns, Estimators and more."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import removed
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.removed import TF_KERAS
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import literal

_ESTIMATORS = (
    "Estimators ended with TensorFlow 2.15. Use `tfcompat run --tf 2.15`, or write a Keras model "
    "and train it with tfcompat.fit_dataset."
)
_COSINE = (
    'Later releases call this "cosine_similarity". Check its sign, which as a metric was '
    "negative in early releases."
)
_SCALING = (
    "Keras 3 calls this scale_loss, and unscales the gradients when it applies them, so remove "
    f"get_unscaled_gradients too. {TF_KERAS}"
)
#: Each of these is reported once in a file.
_LIBRARIES = (
    (
        r"tensorflow_hub\.(KerasLayer|keras_layer)",
        f"hub.KerasLayer is a layer of Keras 2. {TF_KERAS}",
    ),
    (r"tf\.feature_column", f"Keras 3 takes no feature columns. Use FeatureSpace. {TF_KERAS}"),
    (r"tensorflow_probability\.layers", f"These are layers of Keras 2. {TF_KERAS}"),
    (r"tensorflow_model_optimization|transformers\.TF\w+", f"This is made for Keras 2. {TF_KERAS}"),
    (r"keras_contrib", "It needs standalone Keras 2.2. Use `tfcompat run --tf 1.14`."),
    (r"tf\.estimator|tensorflow_estimator", _ESTIMATORS),
    (r"tf\.examples", "TensorFlow 2 has no tensorflow.examples. Use tf.keras.datasets."),
)


def find(script: Script) -> Iterator[Finding]:
    said = set()
    for node in () if script.is_for_keras3 else script.references():
        name = script.name(node)
        remedy = removed.remedy_for(name)
        messages = [text for start, text in _LIBRARIES if re.match(rf"({start})(\.|$)", name)]
        messages += [f"Keras 3 has no {name}. {remedy}"] if remedy else []
        for message in messages:
            if message not in said and not (script.keeps_keras2 and TF_KERAS in message):
                said.add(message)
                yield Finding(node, message)
    for call in () if script.keeps_keras2 else script.method_calls("get_scaled_loss"):
        yield Finding(call, _SCALING)
    for call in script.method_calls("compile"):
        for node in script.all(cst.SimpleString, within=call):
            if literal(node) in ("cosine", "cosine_proximity"):
                yield Finding(node, _COSINE)
    for owner in () if script.keeps_keras2 else script.all(cst.ClassDef):
        methods = {each.name.value for each in script.all(cst.FunctionDef, within=owner)}
        if methods & {"get_updates", "_resource_apply_dense"}:
            yield Finding(
                owner.name, f"Keras 3's optimizers define update_step instead. {TF_KERAS}"
            )
