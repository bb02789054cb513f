"""Find NaN and infinity in what is about to replace a checkpoint."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from tfcompat._checkpoints.archive import Contents

#: What does not train in these may be infinite by design, as a mask or a best score is.
_USERS_OWN = ("Layer", "Variable")


def first_in(contents: Contents) -> str | None:
    """The name of a weight, or of a part of an optimizer's state, that has diverged."""
    for name, array, may_be_infinite in _watched(contents):
        value = contents.arrays[array]
        if value.dtype.kind == "f" and value.size:
            ends = np.array([value.min(), value.max()])  # NaN shows in both.
            if np.isnan(ends).any() or not (may_be_infinite or np.isfinite(ends).all()):
                return name
    return None


def _watched(contents: Contents) -> Iterator[tuple[str, str, bool]]:
    for name, entry in contents.manifest["entries"].items():
        frozen = set(entry["frozen"])
        for path, weight in entry["weights"].items():
            is_free = weight["layer"] in _USERS_OWN and (path in frozen or entry["kind"] != "model")
            yield f"the weight {name}/{path}", weight["array"], is_free
        optimizers = list(entry["optimizers"].values())
        for optimizer in optimizers:
            optimizers += optimizer.get("inner", ())
            for arrays in (optimizer["scalars"], *optimizer["slots"].values()):
                yield from ((f"the optimizer's {key}", a, False) for key, a in arrays.items())
            for each in optimizer.get("variables", ()):
                yield f"the optimizer's {each['path']}", each["array"], True
