"""The record of what a script serves: predictions, scores, and the signatures that it exports."""

from __future__ import annotations

import collections
import os
import zlib
from typing import Any, Callable

import numpy as np

from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.tf import nest, tf
from tfcompat._tools.compare.recorder import digests, private
from tfcompat._tools.compare.recorder.training import KEPT_VALUES, is_kept, moment

patches = Patches(Span.RECORDING)
#: All of the first twice this many calls of a kind are kept, and as many more when they double.
KEPT_CALLS = 25
#: The most arrays that are kept of one call.
KEPT_RESULTS = 4 * KEPT_VALUES


class Served:
    """Fills the record's ``served`` and ``exported``, which ``docs/compare.md`` describes."""

    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []
        self.counts: collections.Counter[str] = collections.Counter()
        self.exported: list[dict[str, Any]] = []

    def next_entry(self, kind: str, name: str) -> dict[str, Any] | None:
        """Count a call, and give an entry for it if it is one of those that are kept."""
        self.counts[kind] += 1
        if not is_kept(self.counts[kind] - 1, KEPT_CALLS):
            return None
        return {"kind": kind, "name": name, "number": self.counts[kind], "at": moment()}

    def add(self, entry: dict[str, Any], results: object) -> None:
        """Keep an entry, with the digests of the call's results."""
        if entry["kind"] == "evaluate" and isinstance(results, dict):
            results = [results[name] for name in sorted(results, key=lambda name: name != "loss")]
        leaves = (each for each in nest.flatten(results) if each is not None)
        arrays = [np.asarray(_dense_values(each)) for each in list(leaves)[:KEPT_RESULTS]]
        self.entries.append({**entry, "results": list(map(_digest, arrays))})

    @patches.wrap(
        "tensorflow.python.lib.io.file_io:write_string_to_file",
        reason="Every way to export a SavedModel ends here, and its signatures are recorded.",
    )
    def _record_signatures(self, write: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        path, content = [*args, *kwargs.values()][:2]
        folder, name = os.path.split(os.fsdecode(path))
        if name.split(".")[:2] == ["saved_model", "pb"]:
            signatures = _signatures_in(content)
            if all(each["signatures"] != signatures for each in self.exported):
                name = os.path.basename(folder)
                self.exported.append({"name": name, "at": moment(), "signatures": signatures})
        return write(*args, **kwargs)


def _dense_values(result: Any) -> Any:
    is_composite = hasattr(result, "values") and not callable(result.values)
    return _dense_values(result.values) if is_composite else result


def _digest(array: np.ndarray) -> dict[str, Any]:
    if array.dtype.kind in "OSU":  # Text.
        sums = [zlib.crc32(tf.compat.as_bytes(each)) % digests.PRIME for each in array.flat]
        array = np.reshape(sums, array.shape)
    elif array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], -1)
    if array.dtype.kind == "f" and np.isinf(array).any():  # As in masked logits.
        array = np.where(np.isinf(array), np.sign(array), array)
    return digests.of_weight(array)


def _signatures_in(content: bytes) -> dict[str, Any]:
    return {
        key: {"inputs": _described(signature.inputs), "outputs": _described(signature.outputs)}
        for graph in private.parse_saved_model(content).meta_graphs
        for key, signature in graph.signature_def.items()
        if not key.startswith("__")
    }


def _described(tensors: Any) -> dict[str, str]:
    def shape(proto: Any) -> str:
        sizes = ("None" if each.size < 0 else str(each.size) for each in proto.dim)
        return "of any shape" if proto.unknown_rank else f"[{', '.join(sizes)}]"

    return {
        name: f"{tf.as_dtype(info.dtype or 'variant').name} {shape(info.tensor_shape)}"
        for name, info in sorted(tensors.items())
    }
