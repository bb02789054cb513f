"""Bring the manifest of an older checkpoint into today's form. No other module knows format 1."""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple

from tfcompat._checkpoints import entries, vocabularies
from tfcompat._checkpoints.archive import USUAL_VERSION, Archive
from tfcompat._model_state import layer_paths
from tfcompat._model_state.layer_paths import Weight
from tfcompat._platform.protocols import Model


class Rest(NamedTuple):
    """What an older file holds for a model beyond today's form."""

    weights: list[Weight]
    #: To be called once those have their values.
    then: list[Callable[[], None]]


def upgrade(file: Archive, named: Mapping[str, Any]) -> dict[str, Rest]:
    """Rewrite the open file's manifest for these entries, whose models are built."""
    manifest = file.manifest
    if manifest["version"] >= USUAL_VERSION:
        return {}
    run = manifest.get("fit") or {}
    if run.get("stopped"):  # It said so whichever callback had stopped the run.
        stops = (each["numbers"] for each in run["callbacks"] if each["class"] == "EarlyStopping")
        run["stopped"] = any(file[each["stopped_epoch"]] == run["epoch"] - 1 for each in stops)
    for entry in manifest["entries"].values():
        for optimizer in entry["optimizers"].values():
            optimizer["trusts_rate"] = True  # It has no settings to tell a new stage by.
    models = {name: value for name, value in named.items() if entries.kind_of(value) == "model"}
    return {name: _upgrade_model(manifest["entries"][name], each) for name, each in models.items()}


def _upgrade_model(entry: dict[str, Any], model: Model) -> Rest:
    # It has no vocabularies, but the weights of their layers, which also shift other paths.
    today = {id(each.variable): each.path for each in layer_paths.weights(model)}
    then = layer_paths.weights(model, into_vocabularies=True)
    paths = {each.path: today.get(id(each.variable), f"vocabularies/{each.path}") for each in then}
    entry["weights"] = {paths.get(path, path): saved for path, saved in entry["weights"].items()}
    holders = vocabularies.holders_of(model)
    entry["in_weights"] = [h.read().kind == "bins" and bool(h.layer.weights) for h in holders]
    rest = [each._replace(path=paths[each.path]) for each in then if id(each.variable) not in today]
    return Rest(rest, [holder.follow_weights for holder in holders])
