"""One batch of examples."""

from __future__ import annotations

from typing import Any, Callable, Container, NamedTuple

from tfcompat._errors import InputError
from tfcompat._input.arrays import as_arrays, is_sparse_matrix, row_count
from tfcompat._input.composites import Sparse
from tfcompat._input.stored import Stored
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import flatten, is_tensor, pack


class Batch(NamedTuple):
    """Inputs, targets and weights, kept flat because the loop handles many."""

    #: ``(x, y, sample_weight)``, with ``True`` in the place of each array that is given.
    structure: Any
    arrays: list[Any]

    @classmethod
    def of(cls, x: object, y: object, weight: object, name: str) -> Batch:
        """Check and flatten what the user gave."""
        batch = cls._converted(x, y, weight, name)
        row_count(batch.arrays, name)
        return batch

    @classmethod
    def _converted(cls, x: Any, y: Any, weight: Any, name: str, **options: Any) -> Batch:
        named = zip((x, y, weight), ("x", "y", "sample_weight"))
        parts = tuple(as_arrays(*pair, **options) for pair in named)
        if parts[0] is None:
            raise InputError(f"{name} has no inputs: x is None.")
        return cls(*flatten(parts))

    @classmethod
    def of_element(
        cls, element: object, name: str, *, owned: bool = False, sparse: SparsePlaces | None = None
    ) -> Batch:
        """From what a generator or a Sequence gave, or a Dataset, whose elements are ``owned``."""
        parts, whole = unpack(element, f"A batch of {name}"), f"a batch of {name}"
        if owned:
            structure, columns = cls._converted(*parts, whole, keep=is_tensor)
            read = [runtime.arrays([each])[0] if is_tensor(each) else each for each in columns]
            return cls.of_columns(structure, read, name)
        structure, columns = cls._converted(*parts, whole).loaded(sparse)
        # We read ahead, and a loader may fill the same buffer again.
        return cls.of_columns(structure, [column.copy() for column in columns], name)

    @classmethod
    def of_columns(cls, structure: object, columns: list[Any], name: str) -> Batch:
        """From an element that is flat already."""
        if columns and all(column.shape[:1] == (0,) for column in columns):
            return NO_ROWS
        row_count(columns, f"a batch of {name}")
        return cls(structure, columns)

    @property
    def rows(self) -> int:
        """The number of examples."""
        return int(self.arrays[0].shape[0])

    def parts(self, arrays: Any = None) -> Any:
        """``(x, y, sample_weight)``, of this batch's arrays or of others in their place."""
        return pack(self.structure, self.arrays if arrays is None else arrays)

    def take(self, rows: object) -> Batch:
        """Some of the rows, by a slice or an array of indices."""
        return Batch(self.structure, [array[rows] for array in self.arrays])

    def loaded(self, sparse: SparsePlaces | None = None) -> Batch:
        """With all columns in memory. SciPy's matrices become dense, except where ``sparse``."""
        columns = [each.read() if isinstance(each, Stored) else each for each in self.arrays]
        for index, column in enumerate(columns):
            if is_sparse_matrix(column):
                stays = sparse is not None and index in sparse(self)
                columns[index] = Sparse.of_matrix(column) if stays else column.toarray()
        return Batch(self.structure, columns)


#: Gives the positions of the columns that a model takes as sparse tensors.
SparsePlaces = Callable[[Batch], Container[int]]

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
