"""In a child: open a model as plain Keras does, and predict. The reference of ``convert``."""

from __future__ import annotations

import importlib
import json
import runpy
from pathlib import Path
from typing import Any

import numpy as np

from tfcompat._tools import children

INPUTS = "inputs.npz"


def custom_objects(script: str) -> dict[str, Any]:
    """What a Python file of the user's defines."""
    names = runpy.run_path(script, run_name="custom_objects") if script else {}
    return {name: value for name, value in names.items() if callable(value) and name[0] != "_"}


def predictions(model: Any, inputs: Path) -> list[np.ndarray]:
    """For the stored inputs, in the order of the model's outputs."""
    from tfcompat._platform.tf import nest, tf

    with np.load(str(inputs)) as file:
        x = [file[f"arr_{at}"] for at in range(len(file.files))]
    x = [tf.constant(each.tolist()) if each.dtype.kind == "U" else each for each in x]
    takes = getattr(model, "input", None) if getattr(model, "inputs", None) else None
    given = nest.pack_sequence_as(takes, x) if isinstance(takes, dict) else x if x[1:] else x[0]
    found = nest.flatten(model.predict(given, verbose=0))
    return [np.asarray(each, str if each.dtype.kind in "OSU" else "float64") for each in found]


def opened(keras: Any, files: list[str], custom: dict[str, Any], trust: bool) -> Any:
    """A saved model, or an architecture and its weights."""
    from tfcompat._platform.tf import has

    if trust and has.keras3:
        keras.config.enable_unsafe_deserialization()
    if len(files) == 1:
        return keras.models.load_model(files[0], custom_objects=custom, compile=False)
    text = json.loads(Path(files[0]).read_bytes())
    model = keras.models.model_from_json(
        text if isinstance(text, str) else json.dumps(text), custom
    )
    model.load_weights(files[1])
    return model


def main(folder: str, request: str) -> None:
    """Store what the old file predicts."""
    asked = json.loads(request)
    with children.reporting_failure(folder):
        from tfcompat._platform.tf import has, tf

        keras = importlib.import_module("keras") if asked["standalone"] else tf.keras
        model = opened(keras, asked["files"], custom_objects(asked["custom"]), asked["trust"])
        np.savez(asked["out"], *predictions(model, Path(asked["work"], INPUTS)))
        Path(folder, children.RESULT).write_text(json.dumps({"tensorflow": has.tensorflow}))
