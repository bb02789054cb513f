"""What lookup, vectorization and discretization layers have learnt, in one form on all releases.

The tables are read and written directly, because ``get_vocabulary`` and ``set_vocabulary`` mangle
strings that are not UTF-8 or that end in a zero byte.
"""

from __future__ import annotations

import abc
import contextlib
from typing import Any, NamedTuple

import numpy as np

from tfcompat._platform import seeds
from tfcompat._platform.libraries import is_library
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import has, is_variable, tf

#: 2.5 gives this index to a mask that it leaves out of its output.
_DROPPED = 2**63 - 1
_TOO_OLD = "this release of TensorFlow cannot change it"


class Vocabulary(NamedTuple):
    """One layer's tokens, or the boundaries of its bins."""

    #: ``"strings"``, ``"integers"`` or ``"bins"``.
    kind: str
    #: Bytes or numbers, in the order of their indices, without the mask and the unknown token.
    tokens: list[Any]
    #: The index of the first of them.
    first: int = 0
    #: The idf weight of each index, or the summary that the bins were computed from.
    weights: np.ndarray | None = None

    def equals(self, other: Vocabulary) -> bool:
        """Whether a layer gives the same results with either."""
        if self.kind == other.kind == "bins":
            return np.array_equal(
                np.array(self.tokens, "float32"), np.array(other.tokens, "float32")
            )
        return self[:3] == other[:3] and np.array_equal(self.weights, other.weights)  # type: ignore[arg-type]


class Holder(abc.ABC):
    """A layer that has a vocabulary."""

    def __init__(self, layer: Layer) -> None:
        self.layer = layer

    @abc.abstractmethod
    def read(self) -> Vocabulary:
        """What it has now."""

    @abc.abstractmethod
    def obstacle(self, own: Vocabulary, new: Vocabulary) -> str | None:
        """Why it cannot have ``new`` in place of its own, if so."""

    @abc.abstractmethod
    def write(self, new: Vocabulary) -> None:
        """Replace what it has."""

    def follow_weights(self) -> None:
        """Make the vocabulary agree with the idf weights or the summary in the layer's weights."""
        if isinstance(self, (_StaticLookup, _Bins)) and any(map(is_variable, self.layer.weights)):
            self.layer.finalize_state()


class _Lookup(Holder):
    def __init__(self, layer: Layer) -> None:
        super().__init__(layer)
        self._lookup = _lookup_within(layer)
        self._inverts = getattr(self._lookup, "invert", False)
        mode = getattr(layer, "_output_mode", getattr(layer, "output_mode", None))
        self._encodes, self._weighs = mode not in (None, "int"), mode in ("tf-idf", "tf_idf")

    @abc.abstractmethod
    def _table(self) -> Any: ...

    @abc.abstractmethod
    def _first(self) -> int: ...

    @abc.abstractmethod
    def _idf(self) -> Any: ...

    def _dtype(self) -> Any:
        return tf.as_dtype(self._table().value_dtype if self._inverts else self._table().key_dtype)

    def _entries(self) -> list[tuple[int, Any]]:
        """Each index from the first on, with its token."""
        if not int(self._table().size()):
            return []
        keys, values = (each.numpy().tolist() for each in self._table().export())
        first = self._first()
        pairs = zip(keys, values) if self._inverts else zip(values, keys)
        return sorted(pair for pair in pairs if first <= pair[0] < _DROPPED)

    def read(self) -> Vocabulary:
        tokens, weights = [token for _, token in self._entries()], None
        if self._weighs and tokens:
            weights = self._idf().numpy()[: self._first() + len(tokens)].astype("float32")
        kind = "strings" if self._dtype() == tf.string else "integers"
        return Vocabulary(kind, tokens, self._first(), weights)

    def obstacle(self, own: Vocabulary, new: Vocabulary) -> str | None:
        limit = getattr(self._lookup, "max_tokens", getattr(self._lookup, "_max_tokens", None))
        if own.first != new.first:
            return (
                f"it keeps {own.first} indices for the mask and for unknown tokens, but in the "
                f"file {new.first}; give it the same mask_token and num_oov_indices"
            )
        if self._weighs != (new.weights is not None):
            return "it has another output_mode"
        if limit is not None and new.first + len(new.tokens) > limit:
            return f"max_tokens={limit} leaves no room for the file's {len(new.tokens)} tokens"
        if self._size_is_fixed() and len(own.tokens) != len(new.tokens):
            return f"its output is made for {len(own.tokens)} tokens, not for {len(new.tokens)}"
        return None

    @abc.abstractmethod
    def _size_is_fixed(self) -> bool: ...


class _StaticLookup(_Lookup):
    """From 2.6: a new vocabulary is a new table."""

    def _table(self) -> Any:
        return self._lookup.lookup_table

    def _first(self) -> int:
        return int(self._lookup._token_start_index())

    def _idf(self) -> Any:
        return self._lookup.idf_weights_const

    def _size_is_fixed(self) -> bool:
        frozen = self._lookup._frozen_vocab_size is not None
        return self._encodes and frozen and not self._lookup.pad_to_max_tokens

    def write(self, new: Vocabulary) -> None:
        lookup = self._lookup
        lookup.lookup_table = lookup._lookup_table_from_tokens(
            tf.constant(new.tokens, self._dtype())
        )
        if hasattr(lookup, "_record_vocabulary_size"):
            lookup._record_vocabulary_size()
        if new.weights is not None:
            size = lookup.max_tokens if lookup.pad_to_max_tokens else len(new.weights)
            weights = _padded(new.weights, size)
            if has.keras3:
                lookup.idf_weights = tf.Variable(weights, dtype=_floatx(), trainable=False)
            else:
                lookup.idf_weights.assign(tf.cast(weights, lookup.idf_weights.dtype))
            lookup.idf_weights_const = tf.cast(weights, lookup.idf_weights.dtype)
        if lookup.input_vocabulary is not None:  # Keras saves a model with this one.
            lookup.input_vocabulary = list(map(_as_given, new.tokens))
            if new.weights is not None:
                lookup.input_idf_weights = new.weights[new.first :].tolist()


class _MutableLookup(_Lookup):
    """2.1 to 2.5: the table stays, and also holds the mask and the unknown token."""

    def _table(self) -> Any:
        return self._lookup._table

    def _first(self) -> int:
        lookup = self._lookup
        if hasattr(lookup, "_reserved_values"):
            return int(lookup._reserved_values)
        if hasattr(lookup, "_token_start_index"):
            return int(lookup._token_start_index())
        return int(lookup.num_oov_indices + (lookup.mask_token is not None))

    def _idf(self) -> Any:
        if hasattr(self.layer, "_tf_idf_weights"):
            return self.layer._tf_idf_weights
        return getattr(self.layer, "_vectorize_layer", self._lookup).tf_idf_weights

    def _size_is_fixed(self) -> bool:
        return self._encodes

    def obstacle(self, own: Vocabulary, new: Vocabulary) -> str | None:
        return super().obstacle(own, new) if hasattr(self._table(), "insert") else _TOO_OLD

    def write(self, new: Vocabulary) -> None:
        table, size = self._table(), len(new.tokens)
        if len(self._entries()) != size:  # The layer must learn the size, and its special tokens.
            stand_ins = range(1 << 30, (1 << 30) + size)
            self._lookup.set_vocabulary(list(map(str if new.kind == "strings" else int, stand_ins)))
        old = [pair[0 if self._inverts else 1] for pair in self._entries()]
        indices = list(range(new.first, new.first + size))
        keys, values = (indices, new.tokens) if self._inverts else (new.tokens, indices)
        table.remove(tf.constant(old, table.key_dtype))
        table.insert(tf.constant(keys, table.key_dtype), tf.constant(values, table.value_dtype))
        if new.weights is not None:
            size = max(len(self._idf().numpy()), len(new.weights))
            self._idf().assign(tf.cast(_padded(new.weights, size), self._idf().dtype))


class _Bins(Holder):
    """From 2.6: the boundaries are a list, which ``adapt`` computes from a summary."""

    def read(self) -> Vocabulary:
        given, summary = self.layer.bin_boundaries, getattr(self.layer, "summary", None)
        boundaries = [] if given is None else list(map(float, given))
        if summary is not None:
            summary = np.array(summary.numpy() if is_variable(summary) else summary, "float32")
        return Vocabulary("bins", boundaries, 0, summary)

    def obstacle(self, own: Vocabulary, new: Vocabulary) -> str | None:
        encodes = getattr(self.layer, "output_mode", "int") != "int"
        if encodes and own.tokens and len(own.tokens) != len(new.tokens):
            return f"its output is made for {len(own.tokens) + 1} bins, not {len(new.tokens) + 1}"
        return None

    def write(self, new: Vocabulary) -> None:
        layer = self.layer
        layer.bin_boundaries = list(new.tokens)
        if getattr(layer, "input_bin_boundaries", None) is not None:
            layer.input_bin_boundaries = list(new.tokens)
        elif new.weights is not None and is_variable(getattr(layer, "summary", None)):
            layer.summary.assign(new.weights)
        elif new.weights is not None and has.keras3:
            layer.summary = new.weights


class _EarlyBins(Holder):
    """2.2 to 2.5: the boundaries may end in infinity, and only in 2.5 are they a variable."""

    def read(self) -> Vocabulary:
        bins = getattr(self.layer, "bins", getattr(self.layer, "bin_boundaries", None))
        bins = bins.numpy() if is_variable(bins) else bins
        return Vocabulary("bins", [float(b) for b in ([] if bins is None else bins) if b != np.inf])

    def obstacle(self, own: Vocabulary, new: Vocabulary) -> str | None:
        bins: Any = getattr(self.layer, "bins", None)
        return None if is_variable(bins) and len(bins.numpy()) == len(new.tokens) + 1 else _TOO_OLD

    def write(self, new: Vocabulary) -> None:
        self.layer.bins.assign([*new.tokens, np.inf])


def holder_of(layer: Layer) -> Holder | None:
    """The layer as a holder, if it is one."""
    names = {cls.__name__ for cls in type(layer).__mro__ if is_library(cls.__module__)}
    if names & {"IndexLookup", "TextVectorization"}:
        is_static = hasattr(_lookup_within(layer), "lookup_table")
        return _StaticLookup(layer) if is_static else _MutableLookup(layer)
    if "Discretization" in names:
        is_early = "CombinerPreprocessingLayer" in names or not hasattr(layer, "bin_boundaries")
        return _EarlyBins(layer) if is_early else _Bins(layer)
    return None


def outdate_steps(layers: list[Layer]) -> None:
    """Drop our compiled steps and Keras's, which hold the old tables and constants."""
    seeds.outdate_programs()
    for layer in layers:
        for name in ("train_function", "test_function", "predict_function"):
            if isinstance(layer, tf.keras.Model) and getattr(layer, name, None) is not None:
                setattr(layer, name, None)


def _lookup_within(layer: Layer) -> Any:
    return getattr(layer, "_lookup_layer", getattr(layer, "_index_lookup_layer", layer))


def _floatx() -> str:
    return str(tf.keras.backend.floatx())


def _padded(weights: np.ndarray, size: int) -> np.ndarray:
    return np.pad(weights, (0, size - len(weights)), "constant")


def _as_given(token: object) -> Any:
    with contextlib.suppress(UnicodeDecodeError):
        return token.decode() if isinstance(token, bytes) else token
    return token
