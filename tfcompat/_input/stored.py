"""An HDF5 dataset, of which only the rows that are needed are read."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np


class Stored:
    """Some rows of a dataset. Taking rows reads nothing; ``read`` does."""

    def __init__(self, dataset: Any, convert: Callable[[Any], Any], rows: Any = None) -> None:
        """``convert`` checks what was read, as any other array is checked."""
        self._dataset, self._convert = dataset, convert
        self._rows = range(dataset.shape[0]) if rows is None else rows
        self.shape, self.dtype = (len(self._rows), *dataset.shape[1:]), dataset.dtype

    def __getitem__(self, rows: Any) -> Stored:
        if isinstance(rows, slice):
            return Stored(self._dataset, self._convert, self._rows[rows])
        own = self._rows
        chosen = own.start + own.step * np.asarray(rows) if isinstance(own, range) else own[rows]
        return Stored(self._dataset, self._convert, chosen)

    def read(self) -> Any:
        """The rows as an array."""
        rows = self._rows
        if isinstance(rows, range):
            return self._convert(self._dataset[rows.start : rows.stop : rows.step])
        increasing, places = np.unique(rows, return_inverse=True)  # h5py takes no other order.
        return self._convert(self._dataset[increasing.tolist()][places])
