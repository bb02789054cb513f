"""Give a large variable its value, with only one copy of that value in memory."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Sequence

import numpy as np

from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Tensor, Variable
from tfcompat._platform.runtime_base import ArraySpec
from tfcompat._platform.tf import tf

#: How many numbers are read at a time. A value with no more than these is not large.
PIECE = 1 << 20
#: TensorFlow copies an array unless its address is a multiple of this.
_ALIGNMENT = 64

#: Gives a value's numbers in row-major order, so many at a time.
Pieces = Callable[[int], Iterator[np.ndarray]]


def assign(variable: Variable, shape: tuple[int, ...], pieces: Pieces) -> None:
    """Called inside the variable's strategy's scope."""
    dtype = tf.as_dtype(variable.dtype).base_dtype
    strategy = runtime.strategy_of(framework.tf_variable(variable))
    on_tpu = strategy is not None and runtime.is_tpu(strategy)
    if tf.executing_eagerly() and not on_tpu and dtype in (tf.float16, tf.float32, tf.float64):
        variable.assign(_filled_tensor(shape, dtype, pieces))
        return
    array = _aligned_array(shape, dtype.as_numpy_dtype, pieces)
    if tf.executing_eagerly() or runtime.is_distributed(variable):
        framework.assign([(variable, array)])
        return

    def change(fed: Sequence[Tensor]) -> list[Tensor]:
        # Keras's own way would also fetch the new value.
        with tf.control_dependencies([variable.assign(fed[0], read_value=False)]):
            return [tf.identity(0)]

    runtime.compile(change, [ArraySpec(dtype, shape)])([array])


def _filled_tensor(shape: tuple[int, ...], dtype: Any, pieces: Pieces) -> Any:
    # On its way into an eager tensor, an array is copied up to twice. So the tensor is filled in
    # place, and the variable takes it over.
    widths = (int(np.prod(shape[axis:], dtype="int64")) for axis in range(len(shape) + 1))
    width, done = next(each for each in widths if each <= PIECE), 0
    with tf.device("/cpu:0"):
        value = tf.zeros([int(np.prod(shape, dtype="int64")) // width, width], dtype)
        for piece in pieces(PIECE // width * width):
            rows = piece.reshape(-1, width).astype(dtype.as_numpy_dtype, copy=False)
            positions = np.arange(done, done + len(rows), dtype="int32")
            value = tf.raw_ops.InplaceUpdate(x=value, i=positions, v=rows)
            done += len(rows)
        return tf.reshape(value, shape)


def _aligned_array(shape: tuple[int, ...], dtype: type, pieces: Pieces) -> np.ndarray:
    size = int(np.prod(shape, dtype="int64")) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, "uint8")
    start, done = -memory.ctypes.data % _ALIGNMENT, 0
    value: np.ndarray = memory[start : start + size].view(dtype)
    for piece in pieces(PIECE):
        value[done : done + len(piece)] = piece
        done += len(piece)
    return value.reshape(shape)
