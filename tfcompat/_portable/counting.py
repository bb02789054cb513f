"""What a checkpoint knows of the layers that count their own calls."""

from __future__ import annotations


class CountsCalls:
    """A layer whose draws follow from a key, and from the number of its calls so far."""

    def position(self) -> list[int]:
        """The key and the number of calls."""
        raise NotImplementedError

    def go_to(self, key: int, calls: int) -> None:
        """Go on from a ``position``."""
        raise NotImplementedError
