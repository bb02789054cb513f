"""Vocabularies in the file. A weight that belongs to a token is useless without them."""

from __future__ import annotations

import functools
import logging
from typing import Any, Callable

import numpy as np

from tfcompat._checkpoints.archive import Archive, Contents
from tfcompat._model_state import layer_paths
from tfcompat._model_state.vocabularies import Holder, Vocabulary, holder_of
from tfcompat._platform.protocols import Model

logger = logging.getLogger("tfcompat")

_FOLDER = "vocabularies"
_DTYPES = {"integers": "int64", "bins": "float64"}


def holders_of(model: Model) -> list[Holder]:
    """The layers that have a vocabulary, in the order of the file."""
    return list(filter(None, (holder_of(layer) for _, layer in layer_paths.layers(model))))


def save(model: Model, contents: Contents) -> list[dict[str, Any]]:
    """Describe the model's vocabularies, and add their arrays."""
    return [_described(holder.read(), contents) for holder in holders_of(model)]


def _described(vocabulary: Vocabulary, contents: Contents) -> dict[str, Any]:
    kind, tokens, first, weights = vocabulary
    if kind == "strings":  # NumPy's own strings drop the zero bytes at their end.
        arrays = {
            "tokens": np.frombuffer(b"".join(tokens), "uint8"),
            "lengths": np.array(list(map(len, tokens)), "int64"),
        }
    else:
        arrays = {"tokens": np.array(tokens, _DTYPES[kind])}
    if weights is not None:
        arrays["weights"] = weights
    names = {key: contents.add(_FOLDER, array) for key, array in arrays.items()}
    return {"kind": kind, "first": first, **names}


def _read(saved: dict[str, Any], file: Archive) -> Vocabulary:
    if saved["kind"] == "strings":
        text, ends = file[saved["tokens"]].tobytes(), np.cumsum(file[saved["lengths"]]).tolist()
        tokens = [text[start:end] for start, end in zip([0, *ends], ends)]
    else:
        tokens = file[saved["tokens"]].tolist()
    weights = file[saved["weights"]] if "weights" in saved else None
    return Vocabulary(saved["kind"], tokens, saved["first"], weights)


def changes(name: str, model: Model, file: Archive) -> list[Callable[[], None]]:
    """What gives the model the file's vocabularies. Raises if they cannot all be restored."""
    holders = holders_of(model)
    entry = file.manifest["entries"][name]
    saved = [_read(each, file) for each in entry.get(_FOLDER, ())]
    if saved and not holders:
        logger.warning(
            "%s holds vocabularies, but %r has no layer to take them. Its weights are right only "
            "for the indices that those vocabularies give.",
            file.path,
            name,
        )
        return []
    present = [holder.read() for holder in holders]
    saved = saved or [own._replace(tokens=[]) for own in present]
    kinds = [[each.kind for each in side] for side in (present, saved)]
    if kinds[0] != kinds[1]:
        raise file.misfit(f"{name!r} has vocabularies of {kinds[0]}, but the file of {kinds[1]}")
    found: list[Callable[[], None]] = []
    is_restored = entry.get("in_weights") or [own.equals(new) for own, new in zip(present, saved)]
    for holder, own, new, needs_nothing in zip(holders, present, saved, is_restored):
        if needs_nothing:
            continue
        if not new.tokens:
            logger.warning(
                "%s holds no vocabulary for the layer %s, which keeps its own. Unless that is the "
                "one it was trained with, tokens get the weights of other tokens.",
                file.path,
                holder.layer.name,
            )
            continue
        obstacle = holder.obstacle(own, new)
        if obstacle:
            raise file.misfit(
                f"the layer {holder.layer.name} cannot take the file's vocabulary, as {obstacle}",
                "Build it as it was when it was saved, and adapt it to the same data.",
            )
        found.append(functools.partial(holder.write, new))
    return found
