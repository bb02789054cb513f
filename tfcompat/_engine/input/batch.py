"""One batch of examples."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfcompat._backend.tf import flatten, pack
from tfcompat._engine.input.arrays import as_arrays, is_sparse_matrix, row_count
from tfcompat._errors import InputError


class Batch(NamedTuple):
    """Inputs, targets and weights, kept flat because the loop handles many."""

    #: ``(x, y, sample_weight)``, with ``True`` in the place of each array that is given.
    structure: Any
    arrays: list[Any]

    @classmethod
    def of(cls, x: Any, y: Any, weight: Any, name: str) -> Batch:
        """Check and flatten what the user gave."""
        batch = cls._converted(x, y, weight, name)
        row_count(batch.arrays, name)
        return batch

    @classmethod
    def _converted(cls, x: Any, y: Any, weight: Any, name: str) -> Batch:
        parts = as_arrays(x, "x"), as_arrays(y, "y"), as_arrays(weight, "sample_weight")
        if parts[0] is None:
            raise InputError(f"{name} has no inputs: x is None.")
        return cls(*flatten(parts))

    @classmethod
    def of_element(cls, element: object, name: str) -> Batch:
        """From what a Dataset, a generator or a Sequence gave."""
        batch = cls._converted(*unpack(element, f"A batch of {name}"), f"a batch of {name}")
        if batch.arrays and all(array.shape[:1] == (0,) for array in batch.arrays):
            return NO_ROWS
        row_count(batch.arrays, f"a batch of {name}")
        # We read ahead, and a loader may fill the same buffer again.
        return cls(batch.structure, [array.copy() for array in batch.dense().arrays])

    @property
    def rows(self) -> int:
        """The number of examples."""
        return int(self.arrays[0].shape[0])

    def parts(self, arrays: Any = None) -> Any:
        """``(x, y, sample_weight)``, of this batch's arrays or of others in their place."""
        return pack(self.structure, self.arrays if arrays is None else arrays)

    def take(self, rows: Any) -> Batch:
        """Some of the rows, by a slice or an array of indices."""
        return Batch(self.structure, [array[rows] for array in self.arrays])

    def dense(self) -> Batch:
        """With sparse matrices as arrays."""
        return Batch(
            self.structure, [a.toarray() if is_sparse_matrix(a) else a for a in self.arrays]
        )


#: What a loader gives whose length was rounded up. It counts as a step, and nothing runs on it.
NO_ROWS = Batch(None, [])


def unpack(element: object, name: str) -> tuple[Any, Any, Any]:
    """Read ``x``, ``(x,)``, ``(x, y)`` or ``(x, y, sample_weight)``."""
    if not isinstance(element, (tuple, list)) or hasattr(element, "_fields"):
        return element, None, None
    if not 1 <= len(element) <= 3:
        raise InputError(
            f"{name} has {len(element)} parts. Give x, (x, y) or (x, y, sample_weight), with "
            "several inputs in a tuple or dict of their own."
        )
    x, y, weight = (*element, None, None)[:3]
    return x, y, weight
