"""Random numbers as a hash of integers, which no release, device or compiler changes.

All arithmetic is modulo 2**32. A word is an int32, or the upper half of an int64, where sums and
products wrap around in the same way. The second form is for large tensors, which it keeps on a GPU.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from tfcompat._platform import kernels, replica_context
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.replica_context import Sharding
from tfcompat._platform.tf import tf

_GOLDEN = 0x9E3779B9
#: MurmurHash3's finaliser: in each round a shift to fold the bits by, and a factor.
_ROUNDS = ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1))


def _signed(number: int) -> Any:
    return np.array(number % 2**32, "uint32").view("int32")


def _spare_bits(words: Tensor) -> int:
    return 8 * words.dtype.size - 32


def _word(number: int, like: Tensor) -> Any:
    return tf.constant(int(_signed(number)) << _spare_bits(like), like.dtype)


def _as_words(numbers: Tensor, dtype: object) -> Any:
    numbers = tf.cast(numbers, dtype)
    return numbers * 2 ** _spare_bits(numbers) if _spare_bits(numbers) else numbers


def _shifted(bits: Tensor, shift: int) -> Any:
    moved = tf.bitwise.right_shift(bits, shift)
    return tf.bitwise.bitwise_and(moved, _word(2 ** (32 - shift) - 1, bits))


def _mixed(bits: Tensor, rounds: Sequence[tuple[int, int]] = _ROUNDS) -> Any:
    for shift, factor in rounds:
        bits = tf.bitwise.bitwise_xor(bits, _shifted(bits, shift))
        bits = bits if factor == 1 else bits * int(_signed(factor))
    return bits


def _folded(keys: Sequence[int]) -> int:
    """The hash of Python's integers, which needs no ops."""
    bits = 0
    for key in keys:
        bits = ((bits + _GOLDEN) ^ key) % 2**32
        for shift, factor in _ROUNDS:
            bits = (bits ^ bits >> shift) * factor % 2**32
    return bits


def _fraction(bits_23: Tensor) -> Any:
    return (tf.cast(bits_23, tf.float32) + 0.5) * 2.0**-23


def uniform(*keys: object) -> Any:
    """Floats between 0 and 1 that depend on the keys alone: integers, or tensors that broadcast."""
    bits = tf.constant(0)
    for key in keys:
        key = _signed(key) if isinstance(key, int) else tf.cast(key, tf.int32)
        bits = _mixed(tf.bitwise.bitwise_xor(bits + _signed(_GOLDEN), key))
    return _fraction(tf.bitwise.bitwise_and(bits, 2**23 - 1))


def grid(keys: Sequence[int], step: Tensor, rows: Tensor, columns: object) -> Any:
    """32 random bits, for each of the ``rows`` and so many ``columns``.

    Rows and columns are hashed apart, so that each element costs only one more round.
    """
    dtype, factor = kernels.device_integers(), int(_signed(0x85EBCA6B))
    by_row = _mixed(rows + (step * _signed(_GOLDEN) + _signed(_folded([*keys, 0]))))
    by_row = _as_words(tf.reshape(by_row * factor, [-1, 1]), dtype)
    by_column = _as_words(tf.range(tf.cast(columns, dtype)), dtype)
    by_column = _mixed(by_column + _word(_folded([*keys, 1]), by_column))
    return _mixed(by_row + by_column * factor, [(16, 0xC2B2AE35)])


def as_fraction(bits: Tensor) -> Any:
    """Floats between 0 and 1, from the highest 23 bits."""
    highest = tf.bitwise.right_shift(bits, 9 + _spare_bits(bits))
    return _fraction(tf.bitwise.bitwise_and(highest, 2**23 - 1))


def at_least(bits: Tensor, bound: object) -> Any:
    """``as_fraction(bits) >= bound`` in float32. For a plain number it takes fewer ops."""
    least = np.ceil(float(np.float32(bound)) * 2**23 - 0.5) if isinstance(bound, float) else -1
    if not 0 <= least < 2**23:
        return as_fraction(bits) >= tf.cast(bound, tf.float32)
    # With the sign bit flipped, signed words are ordered as unsigned ones would be.
    flipped = tf.bitwise.bitwise_xor(bits, _word(2**31, bits))
    return flipped >= _word((int(least) << 9) - 2**31, bits)


def stateless_seed(keys: Sequence[int], step: Tensor, replica: object) -> Any:
    """A seed for TensorFlow's stateless ops."""
    first = tf.cast(replica, tf.int32) * _signed(_GOLDEN) + _signed(_folded(keys))
    return _mixed(tf.stack([first, step]))


def global_rows(rows: Tensor | int) -> Any:
    """The positions of this replica's rows in the whole batch.

    There may be several for each example, as when time steps are folded into the rows.
    """
    replica = replica_context.current()
    if replica is None:
        first = tf.cast(runtime.replica_number(), tf.int32) * rows
    elif replica.count == 1 or replica.sharding is Sharding.SPLIT:
        return tf.range(rows)
    elif replica.share is None:
        first = replica.index * rows
    else:  # The first replicas have a row more than the others.
        total = tf.cast(tf.round(tf.cast(replica.rows, tf.float32) / replica.share), tf.int32)
        first = replica.index * (total // replica.count)
        first += tf.minimum(replica.index, total % replica.count)
        first = first * rows // replica.rows
    return first + tf.range(rows)
