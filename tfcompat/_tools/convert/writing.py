"""In a child: load the old file, save the new one, and open that again with plain Keras."""

from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from tfcompat._errors import InputError, ModelFileError, UnsupportedError
from tfcompat._platform.protocols import Model
from tfcompat._tools import children
from tfcompat._tools.convert import plain_keras

#: The rows of the check, and its size for an axis that the model leaves open.
_ROWS, _OPEN_SIZE = 4, 64
_MOST_NUMBERS = 1 << 26


def main(folder: str, request: str) -> None:
    """Its answer says what was written."""
    with children.reporting_failure(folder):
        try:
            answer = _write(json.loads(request))
        except (InputError, UnsupportedError) as error:
            answer = {"error": str(error)}
        Path(folder, children.RESULT).write_text(json.dumps(answer))


def _write(asked: dict[str, Any]) -> dict[str, Any]:
    from tfcompat._loading import limits, loading
    from tfcompat._platform.tf import has, tf

    if has.keras3 and not asked["draft"].endswith(".keras"):
        raise InputError(f"Keras {has.keras} saves models as .keras. Let NEW end in that.")
    custom = plain_keras.custom_objects(asked["custom"])
    request = loading.Request(custom, compile=True, trust=asked["trust"], plain=True)
    model, saved = loading.load(asked["old"], request)
    if saved.calls_graph:
        raise UnsupportedError(f"{asked['old']} cannot be converted. {saved.notes[0]}")
    model.save(asked["draft"])
    needs = _needs(model, custom)
    # All code in the new file is the user's, or trusted.
    reopened = plain_keras.opened(tf.keras, [asked["draft"]], custom, trust=True)
    unchecked = None if asked["trust"] else _danger(saved)
    try:
        inputs = Path(asked["work"], plain_keras.INPUTS)
        np.savez(str(inputs), *_inputs(model))
        np.savez(asked["out"], *plain_keras.predictions(reopened, inputs))
    except Exception as error:
        unchecked = f"it does not take random inputs ({limits.gist(error)})"
    return {
        "tensorflow": has.tensorflow,
        "saved_by": saved.keras,
        "files": saved.files or [saved.graph or asked["old"]],
        "needs": needs,
        "warnings": list(dict.fromkeys(saved.notes)),
        "unchecked": unchecked,
    }


def _needs(model: Any, custom: dict[str, Any]) -> list[str]:
    """What plain Keras must be given to open the file."""
    from tfcompat._loading.activations import STAND_INS

    names = set(re.findall(r'"([\w>]+)"', model.to_json()))
    optimizer = getattr(model, "optimizer", None)
    names.update(
        getattr(each, "__name__", type(each).__name__)
        for each in (optimizer, getattr(model, "loss", None))
    )
    ours = sorted(n for n in names if n in (*STAND_INS, "StoredOperation") or "tfcompat>" in n)
    users = sorted(
        name for name in names & set(custom) if custom[name].__module__ == "custom_objects"
    )
    return [
        *[f"`import tfcompat.layers`, for {', '.join(ours)}"] * bool(ours),
        *[f"custom_objects with {', '.join(users)}"] * bool(users),
        *["leave to run the code of its Lambda layers"] * ("Lambda" in names),
    ]


def _danger(saved: Any) -> str | None:
    """Why plain Keras must not open the old file: it runs whatever code is there."""
    from tfcompat._loading import description, graph_model, stored_graphs

    specs = list(description.specs(saved.root))
    values = description.leaves([each.settings for each in specs])
    has_code = any(each.kind == "Lambda" for each in specs)
    if has_code or any(isinstance(each, description.Bytecode) for each in values):
        return "plain Keras would run its bytecode; pass --trust if it may"
    modules = {each.module.partition(".")[0] for each in specs}
    if modules - {"", "__main__", "keras", "tf_keras", "tensorflow", "tfcompat"}:
        return "plain Keras would import modules that it names; pass --trust if it may"
    with contextlib.suppress(ModelFileError):
        if saved.graph:
            graph = Path(saved.graph, "saved_model.pb").read_bytes()
            graph_model.require_harmless(stored_graphs.parsed(graph))
        return None
    return "its graph can touch files or run code; pass --trust if it may"


def _inputs(model: Model) -> list[np.ndarray]:
    """Random, but within the rows of each embedding and from the model's vocabularies."""
    from tfcompat._model_state import layer_paths
    from tfcompat._platform.tf import dims, tf

    layers = [layer for _, layer in layer_paths.layers(model)]
    rows = [each.input_dim for each in layers if isinstance(each, tf.keras.layers.Embedding)]
    words = [
        str(w)
        for each in layers
        if hasattr(each, "get_vocabulary")
        for w in each.get_vocabulary()[:100]
    ]
    generator, found = np.random.RandomState(0), []
    for each in model.inputs:
        first, *others = dims(each) or []
        shape, dtype = (
            [first or _ROWS, *(size or _OPEN_SIZE for size in others)],
            tf.as_dtype(each.dtype),
        )
        if np.prod(shape, dtype=float) > _MOST_NUMBERS:
            raise InputError(f"An input of the shape {shape} is too large to try.")
        if dtype == tf.string:
            found.append(generator.choice(words or ["word"], shape))
        else:
            top = min(rows, default=1 if dtype.is_floating else 10)
            found.append((generator.rand(*shape) * top * 0.999).astype(dtype.as_numpy_dtype))
    return found
