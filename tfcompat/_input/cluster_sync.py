"""What the workers of a cluster tell each other about their data."""

from __future__ import annotations

import weakref
import zlib
from typing import Any, Sequence

import numpy as np

from tfcompat._common.state import Part, state
from tfcompat._errors import CheckpointError, InputError
from tfcompat._input import composites
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Strategy, Tensor
from tfcompat._platform.runtime_base import ArraySpec
from tfcompat._platform.tf import default_graph, tf

_PIECE = 1 << 18


class _Comparisons(Part):
    def __init__(self) -> None:
        #: For each graph and strategy, and each length, the program that exchanges so many numbers.
        self.by_graph: Any = weakref.WeakKeyDictionary()
        #: For each strategy, the digest of a checkpoint that was loaded since the last comparison.
        self.loaded: Any = weakref.WeakKeyDictionary()


def stacked(value: Tensor, index: int, size: int) -> Any:
    """In replica ``index``: all replicas' values. Old releases can only sum across workers."""
    zeros = tf.zeros_like(value)
    return runtime.all_sum([tf.stack([value if i == index else zeros for i in range(size)])])[0]


def checksum_of(arrays: Sequence[Any]) -> int:
    """The same for equal batches."""
    checksum = 0
    for array in map(np.asarray, composites.pieces(arrays)):
        content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
        checksum = zlib.crc32(content, checksum)
    return checksum


def note_loaded(strategy: Strategy, digest: int) -> None:
    """The next exchange checks that all have loaded this. To wait for them now could hang."""
    state.of(_Comparisons).loaded[strategy] = digest


def exchange(strategy: Strategy, *numbers: int) -> list[tuple[int, ...]]:
    """Each replica's numbers, three at most. All workers call it, inside the strategy's scope."""
    loaded = state.of(_Comparisons).loaded.pop(strategy, -1)
    # All exchanges have one length, so that workers that have come apart still meet, and say so.
    (seen,) = _exchanging(strategy, 4)([np.array([loaded, *numbers, 0, 0, 0][:4], "int64")])
    rows = np.asarray(seen).tolist()
    if any(row[0] != loaded for row in rows):
        raise CheckpointError(
            "The workers have loaded different checkpoints, or only some have loaded one, so they "
            "would resume out of step. Have all of them load the same file."
        )
    return [tuple(row[1 : len(numbers) + 1]) for row in rows]


def gather_bytes(strategy: Strategy, own: bytes) -> list[bytes]:
    """Each replica's bytes. All workers call it, inside the strategy's scope."""
    sizes = [size for size, _ in exchange(strategy, len(own), 0)]
    # Old releases exchange tensors of one shape only, so the bytes go in pieces of one size.
    padded = np.frombuffer(own.ljust(-(-max(sizes) // _PIECE) * _PIECE), "int64")
    send = _exchanging(strategy, _PIECE // 8)
    seen = np.hstack([np.asarray(send([piece])[0]) for piece in padded.reshape(-1, _PIECE // 8)])
    return [row.tobytes()[:size] for row, size in zip(seen, sizes)]


def require_same_batch(strategy: Strategy, arrays: Sequence[Any]) -> None:
    """Each worker takes its rows of one batch, so all must have read the same; none, at the end.

    Called inside the strategy's scope.
    """
    require_same_rows(strategy, len(arrays[0]) if arrays else 0, checksum_of(arrays), 1)


def require_same_rows(strategy: Strategy, rows: int, checksum: int, wish: int) -> int:
    """Check the same for the rows of several batches. Gives the least of the workers' wishes."""
    seen = np.array(exchange(strategy, rows, checksum, wish))
    if (seen[:, 0] != rows).any():
        raise InputError(
            f"The workers' batches have {seen[:, 0].tolist()} rows. Give every worker all of the "
            "data, not a shard of it, and the same batch size. To give each a shard, pass a "
            "dataset from strategy.distribute_datasets_from_function."
        )
    if (seen[:, 1] != checksum).any():
        raise InputError(
            "The workers have read different batches, so examples would be lost or repeated. Give "
            "every worker all of the data, not a shard of it, and call tfcompat.set_deterministic "
            "first, so that they shuffle alike."
        )
    return int(seen[:, 2].min())


def _exchanging(strategy: Strategy, length: int) -> Any:
    programs = state.of(_Comparisons).by_graph.setdefault(default_graph(), {})
    if (strategy, length) not in programs:
        indices = iter(runtime.replicas_here(strategy))

        @unconverted
        def share(value: Tensor) -> Any:
            return stacked(value, next(indices), strategy.num_replicas_in_sync)

        def compare(inputs: Sequence[Any]) -> list[Any]:
            return list(runtime.components(strategy, runtime.run(strategy, share, tuple(inputs))))

        run = runtime.compile(compare, [ArraySpec(tf.int64, (length,))])
        programs[strategy, length] = lambda values: run(values)[:1]
    return programs[strategy, length]
