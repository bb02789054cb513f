"""Where each op of a step comes from: its layer, and the user's line."""

from __future__ import annotations

import re
from typing import Any, Callable, NamedTuple

from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Layer, Operation
from tfcompat._steps.user_lines import UserLines

patches = Patches(Span.CHECK)


class Origin(NamedTuple):
    """Either part is ``None`` where it is not known."""

    layer: str | None = None
    location: str | None = None


class Origins:
    """Records the ops that are made while the ``patches`` are applied."""

    def __init__(self) -> None:
        #: For each op, the innermost layer that was being called.
        self._layers: dict[Any, Any] = {}
        self._calling: list[Any] = []
        self._lines = UserLines()

    @patches.wrap(
        "tf.Graph._create_op_helper",
        reason="The report needs the ops of the step, in the order in which they were made.",
    )
    def _note_ops(
        self, finish: Callable[..., None], graph: object, op: Operation, *a: object, **kw: object
    ) -> None:
        finish(graph, op, *a, **kw)
        self._layers[op] = self._calling[-1] if self._calling else None

    @patches.wrap(
        "tf.keras.layers.Layer.__call__",
        reason="The report names the layer that made an op.",
        classes=Classes.LIBRARY_SUBCLASSES,
    )
    def _note_called_layers(
        self, call: Callable[..., Any], layer: Layer, *args: object, **kwargs: object
    ) -> Any:
        self._calling.append(layer)
        try:
            return call(layer, *args, **kwargs)
        finally:
            self._calling.pop()

    def ops(self) -> list[Any]:
        """The ops in the order of their making, but for those of graphs that are gone."""
        return [op for op in self._layers if getattr(op, "graph", None) is not None]

    def of(self, op: Operation) -> Origin:
        """The innermost layer and the innermost line of the user's that led to this op."""
        layer = _innermost(self._layers.get(op), op.name)
        return Origin(layer and f"{layer.name} ({type(layer).__name__})", self._lines.of(op))


def _innermost(layer: Layer | None, op_name: str) -> Any:
    # 1.13's models bypass their layers' ``__call__``, but name their ops after them.
    for inner in getattr(layer, "layers", ()):
        if re.search(rf"/{re.escape(inner.name)}(_\d+)?/", op_name):
            return _innermost(inner, op_name)
    return layer
