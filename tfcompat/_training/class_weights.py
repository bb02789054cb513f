"""Turn ``class_weight`` into sample weights, on the host or in a step's graph."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfcompat._errors import InputError
from tfcompat._input import cells
from tfcompat._input.batch import Batch
from tfcompat._platform.by_name import Places
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Model, Tensor
from tfcompat._platform.tf import flatten, pack, sizes_of, tf
from tfcompat._steps.replicas.splitting import row_count


class ClassWeights:
    """The weights for one output, or for each of several. A class that is not named weighs 1."""

    def __init__(self, weights: Any, model: Model) -> None:
        self._model, self._in_graph = model, False
        entries = list(weights.values()) if isinstance(weights, Mapping) else weights
        is_nested = isinstance(entries, (list, tuple)) and any(hasattr(v, "items") for v in entries)
        #: One table, or a dict or a list of them.
        self._tables: Any
        self._is_by_output = is_nested
        if not is_nested:
            self._tables = _Table(weights)
        elif isinstance(weights, Mapping):
            self._tables = {
                name: _Table(each) for name, each in weights.items() if each is not None
            }
        else:
            self._tables = [each if each is None else _Table(each) for each in weights]
        #: Which outputs have weights. That is all that a graph keeps of them.
        self.layout = repr(flatten(self._tables)[0])

    def __call__(self, batch: Batch) -> Batch:
        return Batch(*flatten(self.applied(*batch.parts())))

    def for_graphs(self, kept: list[Any]) -> ClassWeights:
        """Give a copy that weighs tensors. It fills the tables in ``kept``, and adds any it lacks.

        A model's programs keep reading those, so that other weights need no new trace.
        """
        structure, tables = flatten(self._tables)
        kept += [_GraphTable() for _ in tables[len(kept) :]]
        for table, in_graph in zip(tables, kept):
            in_graph.fill(table)
        other = copy.copy(self)
        other._tables, other._in_graph = pack(structure, kept), True
        return other

    def applied(self, x: object, y: Any, given: object) -> tuple[Any, Any, Any]:
        """Give ``(x, y, sample_weight)``, with the classes' weights in the last."""
        if self._is_by_output:
            return x, y, self._by_output(y, given)
        targets = flatten(y)[1]
        if len(targets) != 1:
            raise InputError(
                f"class_weight needs one array of targets, but there are {len(targets)}. Give a "
                'class_weight for each output by its name, as in {"kind": {0: 1.0, 1: 5.0}}.'
            )
        weights = self._tables.weights(targets[0], *flatten(given)[1])
        return x, y, dict.fromkeys(y, weights) if isinstance(y, dict) else weights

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
            weight if table is None else table.weights(target, weight)
            for target, table, weight in zip(*columns)
        ]
        first, floatx = flatten(y)[1][0], tf.keras.backend.floatx()
        ones = (
            tf.ones([row_count(first)], floatx) if self._in_graph else np.ones(len(first), floatx)
        )
        return places.filled([ones if each is None else each for each in weights])


class _Table:
    """One output's weights, as a step function of the label."""

    def __init__(self, weights: Any) -> None:
        try:
            by_label = {int(label): float(weight) for label, weight in weights.items()}
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"class_weight must map class numbers to weights, as {{0: 1.0, 1: 5.0}} does, "
                f"not {weights!r}."
            ) from error
        labels = np.array(sorted(by_label), "float64")
        #: A label with ``n`` of the edges at or below it has the weight ``levels[n]``.
        self.edges = np.stack([labels, labels + 0.5], 1).ravel()
        self.levels = np.ones(len(self.edges) + 1)
        self.levels[1::2] = [by_label[label] for label in sorted(by_label)]

    def weights(self, labels: np.ndarray, given: np.ndarray | None = None) -> np.ndarray:
        """The weight of each label, times the ``given`` one."""
        if not isinstance(labels, np.ndarray):
            raise InputError("class_weight needs dense targets. Pass sample weights instead.")
        if labels.dtype == object:
            text = cells.first_text(labels)
            raise InputError(f"class_weight needs class numbers, but y has {text}.")
        if labels.ndim > 1:
            labels = labels.argmax(-1) if labels.shape[-1] > 1 else labels[..., 0]
        places = self.edges.searchsorted(np.round(labels.astype("float64")), "right")
        weights = self.levels[places].astype(tf.keras.backend.floatx())
        # The transposes align the rows, whichever has more axes.
        return weights if given is None else (weights.T * given.T).T


class _GraphTable:
    """The same in variables, for tensors."""

    def __init__(self) -> None:
        self._edges, self._levels = (runtime.vector_variable(tf.float64) for _ in range(2))

    def fill(self, table: _Table) -> None:
        """Take that table's weights."""
        self._edges.assign(table.edges)
        self._levels.assign(table.levels)

    def weights(self, labels: Tensor, given: Any = None) -> Any:
        """The weight of each label, times the ``given`` one."""
        classes = _classes(labels)
        places = tf.raw_ops.UpperBound(
            sorted_inputs=tf.reshape(self._edges, [1, -1]), values=tf.reshape(classes, [1, -1])
        )
        weights = tf.reshape(tf.gather(self._levels, places), sizes_of(classes))
        weights = tf.cast(weights, tf.keras.backend.floatx())
        if given is None:
            return weights
        dtype = np.result_type(weights.dtype.as_numpy_dtype, given.dtype.as_numpy_dtype)
        missing = len(weights.shape) - len(given.shape)
        weights, given = weights[(...,) + (None,) * -missing], given[(...,) + (None,) * missing]
        return tf.cast(weights, dtype) * tf.cast(given, dtype)


def _classes(labels: Any) -> Any:
    """The class of each label as a double. A last axis longer than one has a score for each."""
    if len(labels.shape) > 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    elif len(labels.shape) > 1:
        scores = labels if labels.dtype == tf.float32 else tf.cast(labels, tf.float64)
        best = tf.cast(tf.argmax(scores, -1), scores.dtype)
        is_open = labels.shape[-1] is None
        labels = tf.where(tf.shape(scores)[-1] > 1, best, scores[..., 0]) if is_open else best
    classes = tf.cast(labels, tf.float64)
    return tf.round(classes) if labels.dtype.is_floating else classes
