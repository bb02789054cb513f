"""A batch's column that stays in TensorFlow, which may be on another machine."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from tfcompat._platform.tf import tf


class Held:
    """An eager tensor that is described as an array is. Only ``np.asarray`` fetches its values."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        self.dtype = np.dtype(tensor.dtype.as_numpy_dtype)
        self.shape = tuple(tensor.shape)
        self.ndim, self.size = len(self.shape), int(np.prod(self.shape))
        self.nbytes = self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: object) -> Held:
        with tf.device(self.tensor.device):
            return Held(self.tensor[rows])

    def __array__(self, dtype: Any = None, copy: object = None) -> np.ndarray:
        return np.asarray(self.tensor.numpy(), dtype)

    def min(self) -> float:
        """The lowest value."""
        return self._reduced(tf.reduce_min)

    def max(self) -> float:
        """The highest value."""
        return self._reduced(tf.reduce_max)

    def fingerprint(self) -> bytes:
        """A few bytes that are the same for equal values."""
        with tf.device("/device:CPU:0"):
            return bytes(tf.fingerprint(tf.reshape(self.tensor, [1, self.size])).numpy())

    def between_zeros(self, before: Sequence[int], after: Sequence[int], axis: int) -> Held:
        """Join it with zeros or empty strings of those shapes."""
        with tf.device(self.tensor.device):
            zeros = [tf.zeros(shape, self.tensor.dtype) for shape in (before, after)]
            return Held(tf.concat([zeros[0], self.tensor, zeros[1]], axis))

    def _reduced(self, reduce: Any) -> float:
        with tf.device(self.tensor.device):
            return float(reduce(tf.cast(self.tensor, tf.float64)))
