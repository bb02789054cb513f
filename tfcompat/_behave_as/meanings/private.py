"""TensorFlow 2's own names and Keras's insides, whatever ``tensorflow`` has come to mean."""

from __future__ import annotations

import importlib
import sys
from typing import Any

tf: Any = importlib.import_module("tensorflow.compat.v2")
v1: Any = importlib.import_module("tensorflow.compat.v1")


def keras(path: str) -> Any:
    """An inner module of the Keras that runs."""
    return importlib.import_module(f"tensorflow.python.keras.{path}")


def is_training(training: Any) -> Any:
    """What a layer's ``training`` means. ``None`` leaves it to Keras's learning phase."""
    return tf.keras.backend.learning_phase() if training is None else training


def optimizer_modules() -> list[Any]:
    """The public modules of TensorFlow 2 that offer its optimizers. There are several copies."""
    adam = tf.keras.optimizers.Adam
    return [
        module
        for name, module in list(sys.modules.items())
        if name.endswith(".optimizers") and vars(module).get("Adam") is adam and ".src" not in name
    ]
