"""What preprocessing layers have learnt becomes a setting, which all releases take."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfcompat._loading import limits
from tfcompat._loading.context import Context, NoEqual
from tfcompat._loading.description import Config, StoredState
from tfcompat._platform.tf import has

LOOKUPS = ("StringLookup", "IntegerLookup", "TextVectorization")
_SETTINGS = {"max_values": "max_tokens", "mask_value": "mask_token", "oov_value": "oov_token"}
_MODES = {"binary": "multi_hot", "tf-idf": "tf_idf"}


def vocabulary(spec: Config, context: Context) -> None:
    if spec.kind not in LOOKUPS:
        return
    spec.settings = settings = {_SETTINGS.get(key, key): v for key, v in spec.settings.items()}
    mode = settings.get("output_mode", "int")
    settings["output_mode"] = mode = _MODES.get(mode, mode)
    for name in ("num_oov_indices", "max_tokens"):
        limits.require(settings.get(name) or 0, limits.FREE_NUMBERS * 16, f"as {name}")
    for name in ("dtype", "vocabulary_size", "has_input_vocabulary", "has_static_table"):
        settings.pop(name, None)
    state = spec.state or StoredState()
    state = state.at("lookup_layer") or state.at("index_lookup_layer") or state
    given = settings.get("vocabulary")
    if isinstance(given, str) and state.tokens is None:
        if not context.trust:
            raise NoEqual(f"reads the file {given!r}; pass trust=True if it may")
    elif given is None or isinstance(given, str) or not len(given):
        settings["vocabulary"] = _tokens(spec, state)
        if mode == "tf_idf":
            weights = state.own.get("idf_weights") or state.own["tf_idf_weights"]
            settings["idf_weights"] = weights.read()[: len(settings["vocabulary"])].tolist()
    for name in ("vocabulary", "idf_weights"):
        if isinstance(settings.get(name), np.ndarray):
            settings[name] = settings[name].tolist()
    if spec.state:  # The rest only serves ``adapt``.
        spec.state.own, spec.state.parts, spec.state.listed = {}, {}, None


def _tokens(spec: Config, state: StoredState) -> list[Any]:
    """With the mask and the unknown token in front, as ``get_vocabulary`` has them."""
    if not state.tokens:
        raise NoEqual("has no vocabulary in the file; pass an adapted layer in custom_objects")
    is_text = spec.kind == "TextVectorization"
    unknown = [spec.settings.get("oov_token", "[UNK]")] * spec.settings.get("num_oov_indices", 1)
    mask = ["" if is_text else spec.settings.get("mask_token")]
    tokens: list[Any] = (mask + unknown)[-state.first_token :] if state.first_token else []
    tokens += state.tokens
    if spec.kind == "IntegerLookup":
        return [int(each) for each in tokens]
    return [each.decode() if isinstance(each, bytes) else each for each in tokens]


def shape_of_counts(spec: Config, context: Context) -> None:
    """Correct the shape of a layer's counts.

    Keras 3 declares an axis too many for the counts of a column of strings.
    """
    is_counting = spec.kind == "TextVectorization" and spec.settings["output_mode"] != "int"
    if is_counting and has.keras3 and not context.from_keras3:
        spec.after = Config("Flatten", {})


def bins(spec: Config, _: Context) -> None:
    """Restore a layer's bins.

    Keras 2 saves only the summary of the data, from which ``adapt`` took the quantiles.
    """
    if spec.kind != "Discretization":
        return
    settings, summaries = spec.settings, spec.state.arrays() if spec.state else []
    count, boundaries = settings.pop("num_bins", None), settings.pop("bins", None)
    if settings.get("bin_boundaries") is not None:
        boundaries = settings["bin_boundaries"]
    if boundaries is None or (count and not len(boundaries)):
        if len(summaries) != 1 or len(summaries[0].shape) != 2:
            raise NoEqual("has no bins in the file; pass an adapted layer in custom_objects")
        values, weights = summaries[0].read()
        if len(values) >= count:
            shares = weights.cumsum() / weights.sum()
            values = np.interp(np.arange(1, count + 1) / count, shares, values).astype("float32")
        boundaries = values[:-1]
    settings["bin_boundaries"] = [float(each) for each in boundaries]
    settings.pop("dtype", None)
    if spec.state:
        spec.state.own, spec.state.listed = {}, None


def single_mean(spec: Config, _: Context) -> None:
    """One mean and one variance serve all features. Some releases take those only without axis."""
    given = [spec.settings.get(name) for name in ("mean", "variance")]
    if spec.kind == "Normalization" and all(isinstance(each, (int, float)) for each in given):
        spec.settings["axis"] = None


def random_crop(spec: Config, context: Context) -> None:
    if spec.kind == "RandomCrop" and context.from_keras3 != has.keras3:
        raise NoEqual(
            "resizes in Keras 2's predictions, and crops in Keras 3's; pass the layer that you "
            "want in custom_objects"
        )
