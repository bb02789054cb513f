"""TensorFlow, for the modules that need it. Public functions import those on first use."""

from __future__ import annotations

import functools
import importlib
import logging
from typing import Any, Callable, Sequence

import numpy as np

from tfcompat._platform.capabilities import capabilities, import_tensorflow, untested_warning
from tfcompat._platform.named_release import require_tensorflow_2_names
from tfcompat._platform.protocols import Tensor, Variable

require_tensorflow_2_names()
tf: Any = import_tensorflow()
has = capabilities()
_untested = untested_warning(has.tensorflow, has.keras)
if _untested:  # A module is run once, however many threads import it.
    logging.getLogger("tfcompat").warning(_untested)


@functools.lru_cache(maxsize=None)
def private(name: str) -> Any:
    """A module below ``tensorflow.python``. ``docs/internals.md`` lists every use."""
    return importlib.import_module(f"tensorflow.python.{name}")


nest: Any = getattr(tf, "nest", None) or private("util.nest")

#: Looked up once, since each step asks for these and the way to them is slow on some releases.
default_graph: Callable[[], Any] = tf.compat.v1.get_default_graph
as_dtype: Callable[[Any], Any] = functools.lru_cache(maxsize=None)(tf.as_dtype)


def is_tensor(value: object) -> bool:
    """Whether this is a dense tensor, eager or symbolic."""
    return isinstance(value, tf.Tensor) and not is_variable(value)


def is_variable(value: object) -> bool:
    """Whether this is a variable: TensorFlow's, a distributed one, or Keras 3's."""
    return hasattr(value, "assign_sub") and hasattr(value, "dtype")


def dims(tensor: Tensor | Variable) -> list[int | None] | None:
    """The static shape, with ``None`` for what is not known."""
    shape = tf.TensorShape(tensor.shape)
    return None if shape.ndims is None else list(shape.as_list())


def sizes_of(tensor: Tensor) -> list[Any]:
    """The shape of a tensor of known rank: integers, and tensors for what is not known."""
    known = dims(tensor) or []
    return [tf.shape(tensor)[axis] if size is None else size for axis, size in enumerate(known)]


def dense(gradients: Sequence[Any]) -> list[Any]:
    """Gradients with an embedding's slices as whole tensors."""
    return [each if each is None else tf.convert_to_tensor(each) for each in gradients]


def masked_weight(mask: Tensor, weight: object) -> Tensor:
    """A mask of floats times the sample weight, if there is one. Their rows are aligned."""
    if weight is None:
        return mask
    weight = tf.cast(weight, mask.dtype)
    missing = len(mask.shape) - len(weight.shape)
    return mask[(...,) + (None,) * -missing] * weight[(...,) + (None,) * missing]


def as_python_number(value: Any) -> Any:
    """A Python float for a single NumPy number; anything else stays as it is."""
    is_number = isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biuf"
    return float(value) if is_number and value.ndim == 0 else value


def flatten(value: object) -> tuple[Any, list[Any]]:
    """A nested value's structure, and its leaves other than ``None``. ``pack`` undoes it."""
    if type(value) is tuple and all(type(leaf) is np.ndarray for leaf in value):
        return (True,) * len(value), list(value)  # The usual batch, at a tenth of the cost.
    structure = nest.map_structure(lambda leaf: leaf is not None, value)
    return structure, [leaf for leaf in nest.flatten(value) if leaf is not None]


def pack(structure: object, leaves: Sequence[Any]) -> Any:
    """Put the leaves where ``structure`` holds ``True``, and ``None`` elsewhere."""
    if isinstance(structure, bool):
        return leaves[0] if structure else None
    each = iter(leaves)
    return nest.map_structure(lambda present: next(each) if present else None, structure)
