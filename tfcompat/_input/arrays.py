"""Turn what users call an array into one, and count its rows."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from numbers import Number
from typing import Any, Callable, Sequence

import numpy as np

from tfcompat._errors import InputError
from tfcompat._input import cells, composites, rounding
from tfcompat._input.stored import Stored
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import as_dtype, is_tensor, is_variable, tf


def as_arrays(value: object, name: str, keep: Callable[[Any], bool] = lambda leaf: False) -> Any:
    """An array, or tuples, lists and dicts of arrays. Nothing that is one already is copied."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return _usual(value)
    if keep(value):
        return value
    if isinstance(value, composites.Composite):
        return value
    if type(value).__name__.startswith(("SparseTensor", "RaggedTensor")):
        return composites.on_host(value)
    if isinstance(value, (list, tuple)) and not _is_literal(value):
        items = [as_arrays(item, f"{name}[{index}]", keep) for index, item in enumerate(value)]
        if hasattr(value, "_fields"):
            return type(value)(*items)
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, Mapping):
        return {key: as_arrays(item, f"{name}[{key!r}]", keep) for key, item in value.items()}
    return None if value is None else _as_array(value, name)


def _is_literal(value: Sequence[Any]) -> bool:
    """Whether a list is one array written out, rather than a list of arrays."""
    first = next((item for item in value if item is not None), None)
    if not value or isinstance(first, (Number, np.generic, str, bytes)):
        return True
    if isinstance(value, list) and isinstance(first, (list, tuple)):
        return all(item is None for item in first) or _is_literal(first)
    return False


def _as_array(value: Any, name: str) -> Any:
    if is_sparse_matrix(value):
        return value.tocsr()
    if _is_instance(value, "h5py", "Dataset") and value.shape:
        return Stored(value, lambda rows: _as_array(rows, name))
    if is_tensor(value) or is_variable(value):
        value = runtime.evaluate([value])[0]
    elif _is_instance(value, "pandas", "DataFrame"):
        return _usual(_table(value, name))
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise cells.not_an_array(name, error) from error
    if array.dtype.kind in "US":  # From a list, NumPy makes text of the numbers beside it.
        if isinstance(value, np.ndarray):
            return array.astype(object)
        array = np.asarray(value, object)
    if array.dtype == object:
        array = cells.of_one_kind(array, name, getattr(value, "name", None))
    return _usual(array)


def _usual(array: np.ndarray) -> np.ndarray:
    # NumPy has a second, equal type for 64-bit integers, which older releases cannot convert.
    return array.view(array.dtype.str) if array.dtype.char in "qQ" else array


def _table(frame: Any, name: str) -> np.ndarray:
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        array = frame.to_numpy()
        return (
            array.astype("float64") if array.dtype == object else array
        )  # Booleans beside numbers.
    columns = []
    for index, label in enumerate(frame.columns):
        column = frame.iloc[:, index]
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        columns.append(
            column.to_numpy()
            if is_plain
            else cells.of_one_kind(np.asarray(column.astype(object)), name, label)
        )
    text = [at for at, column in enumerate(columns) if column.dtype == object]
    if text and len(text) < len(columns):
        labels = [frame.columns[at] for at in text]
        raise InputError(
            f"The DataFrame {name} mixes numbers with text in the columns {labels}: "
            f"{cells.first_text(columns[text[0]], labels[0])}. Encode those columns as numbers, or "
            "pass a dict of columns."
        )
    return np.stack(columns, axis=1)


def _is_instance(value: object, module: str, name: str) -> bool:
    """Recognise a foreign type without importing its library."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_sparse_matrix(value: object) -> bool:
    """Whether this is one of SciPy's sparse matrices."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def row_count(leaves: Sequence[Any], name: str) -> int:
    """The number of rows, which must be the same in all arrays and more than none."""
    if any(len(leaf.shape) == 0 for leaf in leaves):
        raise InputError(
            f"{name} holds a single value where rows are expected. Give arrays whose first axis "
            "counts the examples; for a Dataset of single examples, pass batch_size."
        )
    sizes = [int(leaf.shape[0]) for leaf in leaves]
    if len(set(sizes)) > 1:
        raise InputError(
            f"The arrays in {name} have different lengths: {sizes}. Give each the same number "
            "of rows."
        )
    if not sizes or not sizes[0]:
        raise InputError(f"{name} has no rows. Give at least one example.")
    return sizes[0]


def narrowed(array: Any) -> Any:
    """Doubles as Keras's float type, as ``fit`` would make them."""
    if isinstance(array, composites.Composite):
        return composites.with_values(array, narrowed(composites.values_of(array)))
    if array.dtype.char != "d":
        return _usual(array)
    if array.ndim:
        rounding.check(array, as_dtype(tf.keras.backend.floatx()))
    return array.astype(tf.keras.backend.floatx())
