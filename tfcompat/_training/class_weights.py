"""Turn ``class_weight`` into sample weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfcompat._errors import InputError
from tfcompat._input import cells
from tfcompat._input.batch import Batch
from tfcompat._platform.by_name import Places
from tfcompat._platform.generations import framework
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import flatten, tf


class ClassWeights:
    """The weights for one output, or for each of several. A class that is not named weighs 1."""

    def __init__(self, weights: Any, model: Model) -> None:
        self._model = model
        entries = list(weights.values()) if isinstance(weights, Mapping) else weights
        is_nested = isinstance(entries, (list, tuple)) and any(hasattr(v, "items") for v in entries)
        #: One table, or a dict or a list of them.
        self._tables: Any
        self._is_by_output = is_nested
        if not is_nested:
            self._tables = _table(weights)
        elif isinstance(weights, Mapping):
            self._tables = {
                name: _table(each) for name, each in weights.items() if each is not None
            }
        else:
            self._tables = [each if each is None else _table(each) for each in weights]

    def __call__(self, batch: Batch) -> Batch:
        x, y, given = batch.parts()
        if self._is_by_output:
            return _weighted(x, y, self._by_output(y, given))
        targets = flatten(y)[1]
        if len(targets) != 1:
            raise InputError(
                f"class_weight needs one array of targets, but there are {len(targets)}. Give a "
                'class_weight for each output by its name, as in {"kind": {0: 1.0, 1: 5.0}}.'
            )
        weights = _weights(self._tables, targets[0], *flatten(given)[1])
        return _weighted(x, y, dict.fromkeys(y, weights) if isinstance(y, dict) else weights)

    def _by_output(self, y: Any, given: object) -> Any:
        is_declared = framework.declared_inputs(self._model) is not None
        names = framework.output_names(self._model) if is_declared else None
        places = Places.of(y, names) if y is not None else None
        if places is None:
            raise InputError("A class_weight for each output needs one array of targets for each.")
        if places.is_dict and names and set(names) <= set(y):  # A list is in the model's order.
            places = places._replace(keys=names, layer_names=names)
        elif places.is_dict:
            places = places._replace(layer_names=places.keys)
        columns = (
            places.each(y, "y"),
            places.each(self._tables, "class_weight"),
            places.each(given, "sample_weight"),
        )
        weights = [
            weight if table is None else _weights(table, target, weight)
            for target, table, weight in zip(*columns)
        ]
        ones = np.ones(len(flatten(y)[1][0]), tf.keras.backend.floatx())
        return places.filled([ones if each is None else each for each in weights])


def _weighted(x: object, y: object, weights: object) -> Batch:
    return Batch(*flatten((x, y, weights)))


def _table(weights: Any) -> dict[int, float]:
    try:
        return {int(label): float(weight) for label, weight in weights.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"class_weight must map class numbers to weights, as {{0: 1.0, 1: 5.0}} does, "
            f"not {weights!r}."
        ) from error


def _weights(
    table: dict[int, float], labels: np.ndarray, given: np.ndarray | None = None
) -> np.ndarray:
    if not isinstance(labels, np.ndarray):
        raise InputError("class_weight needs dense targets. Pass sample weights instead.")
    if labels.dtype == object:
        raise InputError(f"class_weight needs class numbers, but y has {cells.first_text(labels)}.")
    if labels.ndim > 1:
        labels = labels.argmax(-1) if labels.shape[-1] > 1 else labels[..., 0]
    labels = np.round(labels.astype("float64"))
    weights = np.ones(labels.shape, tf.keras.backend.floatx())
    for label, weight in table.items():
        weights[labels == label] = weight
    # The transposes align the rows, whichever has more axes.
    return weights if given is None else (weights.T * given.T).T
