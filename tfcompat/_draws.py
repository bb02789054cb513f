"""Random numbers as a hash of integers, which no release, device or compiler changes."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfcompat import _context
from tfcompat._adapters import runtime
from tfcompat._tf import tf


def _signed(number: int) -> Any:
    return np.array(number % 2**32, "uint32").view("int32")


def _mixed(bits: Any) -> Any:
    """MurmurHash3's finaliser. It works on int32, for which every device has all of these ops."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        high = tf.bitwise.bitwise_and(tf.bitwise.right_shift(bits, shift), 2 ** (32 - shift) - 1)
        bits = tf.bitwise.bitwise_xor(bits, high) * _signed(factor)
    return bits


def uniform(*keys: Any) -> Any:
    """Floats between 0 and 1 that depend on the keys alone: integers, or tensors that broadcast."""
    bits = tf.constant(0)
    for key in keys:
        key = _signed(key) if isinstance(key, int) else tf.cast(key, tf.int32)
        bits = _mixed(tf.bitwise.bitwise_xor(bits + _signed(0x9E3779B9), key))
    return (tf.cast(tf.bitwise.bitwise_and(bits, 2**23 - 1), tf.float32) + 0.5) / 2**23


def global_rows(rows: Any) -> Any:
    """The positions of this replica's rows in the whole batch."""
    replica = _context.current()
    if replica is None:
        first = tf.cast(runtime.replica_number(), tf.int32) * rows
    elif replica.count == 1:
        first = 0
    elif replica.share is None:
        first = replica.index * rows
    else:  # The first replicas have a row more than the others.
        total = tf.cast(tf.round(tf.cast(rows, tf.float32) / replica.share), tf.int32)
        first = replica.index * (total // replica.count)
        first += tf.minimum(replica.index, total % replica.count)
    return first + tf.range(rows)
