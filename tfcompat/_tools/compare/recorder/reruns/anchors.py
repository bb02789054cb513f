"""The files in which the leading run leaves its weights and samples for the following ones."""

from __future__ import annotations

import os
import pickle
import shutil
from typing import Any

import numpy as np

#: All steps are written until they take this many bytes, or a quarter of the disk's free space.
BUDGET = 2 << 30
#: No file counts as less, which bounds their number.
_LEAST_SIZE = 100_000


class Anchors:
    """A folder of our own. The two runs may have different Pythons and NumPys."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._room = min(BUDGET, shutil.disk_usage(folder).free // 4)

    @property
    def has_room(self) -> bool:
        """Whether the budget is not used up."""
        return self._room > 0

    def write(self, name: str, content: object) -> None:
        """Store plain Python values and arrays."""
        with open(os.path.join(self._folder, name), "wb") as file:
            _Writer(file, protocol=4).dump(content)
            self._room -= max(file.tell(), _LEAST_SIZE)

    def read(self, name: str) -> Any:
        """What was stored under a name, or ``None``."""
        path = os.path.join(self._folder, name)
        if not os.path.exists(path):
            return None
        with open(path, "rb") as file:
            return _Reader(file).load()


class _Writer(pickle.Pickler):
    def persistent_id(self, value: object) -> Any:
        if isinstance(value, np.ndarray):
            return value.dtype.str, value.shape, value.tobytes()
        return None


class _Reader(pickle.Unpickler):
    def persistent_load(self, stored: Any) -> np.ndarray:
        dtype, shape, data = stored
        return np.frombuffer(data, dtype).reshape(shape)
