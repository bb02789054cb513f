"""What ``check_tpu`` reports. It needs no TensorFlow, so a pickled report opens anywhere."""

from __future__ import annotations

from typing import NamedTuple


class Problem(NamedTuple):
    """One reason why the step would not run on a TPU."""

    #: A key of ``problems.ADVICE``.
    kind: str
    op: str | None
    layer: str | None
    #: ``path:line`` in the user's code.
    location: str | None
    cause: str
    remedy: str

    def __str__(self) -> str:
        places = {"Op": self.op, "in layer": self.layer, "at": self.location}
        where = " ".join(f"{words} {place}" for words, place in places.items() if place)
        return f"{where}{': ' * bool(where)}{self.cause} {self.remedy}"
