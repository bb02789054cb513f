"""Ragged and sparse columns of a batch.

On the host they are NumPy arrays in two small classes, which give rows as an array does. A program
takes each as its *pieces*, which are dense, and assembles TensorFlow's own object from them.
"""

from __future__ import annotations

import itertools
from typing import Any, Iterable, Sequence

import numpy as np

from tfcompat._platform.generations import runtime
from tfcompat._platform.runtime_base import ArraySpec
from tfcompat._platform.tf import dims, tf

#: How a column is made of its pieces: dense, sparse, or for each ragged axis the dtype of its
#: splits and its size if that is fixed.
Form = Any
DENSE, SPARSE = (), "sparse"


class Composite:
    """What the two kinds share."""

    values: Any
    shape: tuple[Any, ...]

    @property
    def dtype(self) -> Any:
        """That of the values."""
        return self.values.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of all pieces."""
        return sum(piece.nbytes for piece in pieces([self]))

    def __len__(self) -> int:
        return int(self.shape[0])

    def copy(self) -> Any:
        """One that shares no memory with this one."""
        return from_pieces([form_of(self)], [piece.copy() for piece in pieces([self])])[0]


class Ragged(Composite):
    """Rows of different lengths. Row ``i`` is ``values[splits[i] : splits[i + 1]]``."""

    def __init__(self, values: Any, splits: np.ndarray, width: int | None = None) -> None:
        self.values, self.row_splits = values, splits
        self.shape = (len(splits) - 1, width, *values.shape[1:])

    def __getitem__(self, rows: Any) -> Ragged:
        starts = self.row_splits[:-1][rows]
        lengths = self.row_splits[1:][rows] - starts
        splits = np.concatenate([[0], np.cumsum(lengths)]).astype(self.row_splits.dtype)
        places = np.repeat(starts - splits[:-1], lengths) + np.arange(splits[-1])
        return Ragged(self.values[places], splits, self.shape[1])


class Sparse(Composite):
    """Values and their places, in the order of the rows."""

    def __init__(self, values: np.ndarray, indices: np.ndarray, dense_shape: object) -> None:
        if (indices[1:, :1] < indices[:-1, :1]).any():
            order = np.argsort(indices[:, 0], kind="stable")
            values, indices = values[order], indices[order]
        self.values, self.indices = values, np.asfortranarray(indices, "int64")
        self.dense_shape = np.asarray(dense_shape, "int64")
        self.shape = tuple(self.dense_shape.tolist())

    @classmethod
    def of_matrix(cls, matrix: Any) -> Sparse:
        """From one of SciPy's."""
        matrix = matrix.tocsr(copy=True)
        matrix.sum_duplicates()
        cells = matrix.tocoo()
        return cls(cells.data, np.stack([cells.row, cells.col], 1), cells.shape)

    def __getitem__(self, rows: object) -> Sparse:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        starts, stops = np.searchsorted(self.indices[:, 0], [rows, rows + 1])
        lengths = stops - starts
        places = np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
        indices = self.indices[places]
        indices[:, 0] = np.repeat(np.arange(len(rows)), lengths)
        return Sparse(self.values[places], indices, (len(rows), *self.shape[1:]))


def is_ragged(value: object) -> bool:
    """Whether this is ours or TensorFlow's, in a graph or as a value."""
    return hasattr(value, "row_splits")


def is_sparse(value: object) -> bool:
    """Likewise."""
    return hasattr(value, "dense_shape") and not isinstance(value, tf.IndexedSlices)


def is_composite(value: object) -> bool:
    """Whether this is ragged or sparse."""
    return is_ragged(value) or is_sparse(value)


def form_of(column: Any) -> Form:
    """The same for all columns that one program can take."""
    if isinstance(column, np.ndarray):
        return DENSE
    if is_sparse(column):
        return SPARSE
    levels = []
    while is_ragged(column):
        shape = column.shape if isinstance(column.shape, tuple) else dims(column) or (None, None)
        levels.append((column.row_splits.dtype.name, shape[1]))
        column = column.values
    return tuple(levels)


def pieces(columns: Iterable[Any]) -> list[Any]:
    """The dense parts of all columns. Each column's values come first."""
    found: list[Any] = []
    for column in columns:
        if isinstance(column, np.ndarray):
            found.append(column)
        elif is_sparse(column):
            found += [column.values, column.indices, column.dense_shape]
        elif is_ragged(column):
            found += [*pieces([column.values]), column.row_splits]
        else:
            found.append(column)
    return found


def values_of(column: object) -> Any:
    """The innermost values, which are dense."""
    return pieces([column])[0]


def piece_specs(forms: Sequence[Form], specs: Sequence[ArraySpec]) -> list[ArraySpec]:
    """What ``pieces`` gives for columns of these dtypes and shapes."""
    found = []
    for form, (dtype, shape) in zip(forms, specs):
        if form == DENSE:
            found.append(ArraySpec(dtype, shape))
        elif form == SPARSE:
            places = ArraySpec(tf.int64, (None, len(shape))), ArraySpec(tf.int64, (len(shape),))
            found += [ArraySpec(dtype, (None,)), *places]
        else:
            found.append(ArraySpec(dtype, (None, *shape[len(form) + 1 :])))
            found += [ArraySpec(tf.as_dtype(name), (None,)) for name, _ in reversed(form)]
    return found


def _by_column(forms: Sequence[Form], flat: Iterable[Any]) -> list[list[Any]]:
    each = iter(flat)
    return [list(itertools.islice(each, 3 if f == SPARSE else len(f) + 1)) for f in forms]


def from_pieces(forms: Sequence[Form], arrays: Iterable[Any]) -> list[Any]:
    """The columns on the host."""
    columns = []
    for form, (column, *others) in zip(forms, _by_column(forms, arrays)):
        if form == SPARSE:
            column = Sparse(column, *others)
        else:
            for splits, (_, width) in zip(others, reversed(form)):
                column = Ragged(column, splits, width)
        columns.append(column)
    return columns


def assembled(
    forms: Sequence[Form], specs: Sequence[ArraySpec], tensors: Iterable[Any]
) -> list[Any]:
    """The columns in a graph, with all that the specs know of their shapes."""
    columns = []
    for form, spec, (column, *others) in zip(forms, specs, _by_column(forms, tensors)):
        if form == SPARSE:
            indices, shape = others
            sizes = [shape[axis] if size is None else size for axis, size in enumerate(spec.shape)]
            column = sparse_tensor(column, indices, sizes)
        else:
            for splits, (_, width) in zip(others, reversed(form)):
                column = runtime.ragged_tensor(column, splits, width)
        columns.append(column)
    return columns


def sparse_tensor(values: object, indices: object, sizes: Sequence[Any]) -> Any:
    """One whose static shape has those of the sizes that are integers."""
    shape = tf.stack([tf.constant(s, tf.int64) if isinstance(s, int) else s for s in sizes])
    return tf.SparseTensor(indices, values, shape)


def on_host(value: object) -> Any:
    """TensorFlow's ragged or sparse object as ours."""
    return from_pieces([form_of(value)], runtime.arrays(pieces([value])))[0]


def as_tensorflows(column: object) -> Any:
    """What users get: TensorFlow's own object, or on 1.x its value. An array stays as it is."""
    if isinstance(column, Sparse):
        return runtime.sparse(column.indices, column.values, column.dense_shape)
    if isinstance(column, Ragged):
        return runtime.ragged(as_tensorflows(column.values), column.row_splits)
    return column


def in_graph(column: object) -> Any:
    """Any column as a tensor of its kind, where a function is traced or ops run eagerly."""
    if isinstance(column, Composite):
        tensors = map(tf.convert_to_tensor, pieces([column]))
        return assembled([form_of(column)], [ArraySpec(column.dtype, column.shape)], tensors)[0]
    return column if is_composite(column) else tf.convert_to_tensor(column)


def with_values(column: object, values: np.ndarray) -> Any:
    """A column like this one, with other innermost values."""
    return from_pieces([form_of(column)], [values, *pieces([column])[1:]])[0]


def joined(columns: Sequence[Any]) -> Any:
    """The rows of several columns of one form. Sparse ones grow to the largest shape."""
    first = columns[0]
    if isinstance(first, Sparse):
        starts = np.cumsum([0, *map(len, columns)])
        offsets = starts[:, None] * (np.arange(first.ndim) == 0)
        return Sparse(
            np.concatenate([each.values for each in columns]),
            np.concatenate([each.indices + offset for each, offset in zip(columns, offsets)]),
            (starts[-1], *np.max([each.dense_shape[1:] for each in columns], axis=0)),
        )
    if isinstance(first, Ragged):
        lengths = np.concatenate([[0], *(np.diff(each.row_splits) for each in columns)])
        values = joined([each.values for each in columns])
        return Ragged(values, np.cumsum(lengths, dtype=first.row_splits.dtype), first.shape[1])
    return np.concatenate(columns)
