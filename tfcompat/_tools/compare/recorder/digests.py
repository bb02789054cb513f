"""Small stand-ins for large arrays, which can still be compared within a tolerance."""

from __future__ import annotations

import math
import zlib
from typing import Any, Iterable

import numpy as np

#: A weight is kept as at most twice this many numbers.
WIDTH = 64
#: The number of places at which a batch is looked at.
SAMPLES = 256
PRIME = 65521
#: Those places, in units of size / PRIME. The golden ratio keeps them off any row's stride.
PLACES = np.arange(SAMPLES, dtype="int64") * 40493 % PRIME
_FACTORS = np.random.RandomState(0).normal(size=SAMPLES)
_CHUNK = WIDTH << 14


def number(value: Any) -> float | None:
    """A float that JSON can hold, or ``None`` for NaN and infinity."""
    return float(f"{float(value):.9g}") if math.isfinite(value) else None


def of_weight(value: object) -> dict[str, Any]:
    """A small weight whole. Of a large one some entries, and signed sums that cover all."""
    array = np.asarray(value)
    flat = np.ascontiguousarray(array).reshape(-1)
    checksum = zlib.crc32(flat.view("uint8").data)
    if flat.dtype not in (np.float32, np.float64):
        flat = flat.astype("float32")
    with np.errstate(all="ignore"):
        kept = flat
        if flat.size > 2 * WIDTH:
            kept = np.concatenate([flat[PLACES[:WIDTH] * flat.size // PRIME], _folded(flat)])
        largest = np.maximum(flat.max(), -flat.min()) if flat.size else 0
    return {
        "shape": list(array.shape),
        "checksum": checksum,
        "largest": number(largest),
        "values": list(map(number, kept)),
    }


def _folded(flat: np.ndarray) -> np.ndarray:
    """Scaled so that a change of d in every entry moves each sum by about d."""
    sums, random = np.zeros(WIDTH), np.random.RandomState(0)
    for start in range(0, flat.size, _CHUNK):
        chunk = flat[start : start + _CHUNK].astype("float64")
        chunk *= 2 * random.randint(2, size=chunk.size, dtype="int8") - 1
        sums += np.pad(chunk, (0, -chunk.size % WIDTH), "constant").reshape(-1, WIDTH).sum(axis=0)
    return sums / math.sqrt(flat.size / WIDTH)


def of_batch(arrays: Iterable[Any]) -> list[float | None] | None:
    """Two numbers that change with a batch's examples, and with their order."""
    flats = [np.asarray(array).reshape(-1) for array in arrays]
    samples = [
        flat[PLACES * flat.size // PRIME].astype("float32")
        for flat in flats
        if flat.size and flat.dtype.kind in "biuf"
    ]
    return of_sample(np.sum(samples, axis=0)) if samples else None


def of_sample(sample: Any) -> list[float | None]:
    """The same, from the sum of the arrays' values at ``PLACES``."""
    values = np.nan_to_num(sample).astype("float64")
    return [number(values @ _FACTORS), number(np.linalg.norm(values))]
