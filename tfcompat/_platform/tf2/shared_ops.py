"""Make an op only once where consecutive updates would each make the same.

Adam, for one, works out its step size anew for each variable, which takes half of its ops.
TensorFlow cannot merge those, because each starts from its own read of the step count.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Hashable, Iterator, List, Mapping, Sequence, Tuple

from tfcompat._platform import graphs
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Operation, Tensor

patches = Patches(Span.TRACE, order=3, when="optimizers_build_once")
#: Each op that an update has asked for, with its attributes.
Ops = List[Tuple[Any, Mapping[str, Any]]]


class SharedOps:
    """The ops that the updates in one graph have made since any other code last made one."""

    def __init__(self, graph: object) -> None:
        self._graph = graph
        #: The ops without effects, by all that decides their results.
        self._pure: dict[Hashable, Operation] = {}
        #: The read of each variable that nothing has changed since, by the ``id`` of its handle.
        self._reads: dict[int, Operation] = {}
        #: During an update: its device, and its ops.
        self._update: tuple[str, Ops] | None = None

    @contextlib.contextmanager
    def update_on(self, device: str) -> Iterator[Ops]:
        """Enter the update of a variable on that device. Yields a list that gets its ops."""
        self._update = device, []
        try:
            yield self._update[1]
        finally:
            self._update = None

    def make(
        self,
        make: Callable[..., Operation],
        graph: object,
        kind: str,
        inputs: Sequence[Tensor],
        attributes: Mapping[str, Any],
        is_stateful: bool,
    ) -> Operation:
        """Find or make an op."""
        if self._update is None or graph is not self._graph:
            self._pure, self._reads = {}, {}
            return make(kind, inputs)
        if kind == "Placeholder":  # It stands for a variable that is being captured.
            return make(kind, inputs)
        (device, ops), inputs = self._update, list(map(graphs.captured, inputs))
        known: dict[Any, Operation] = {}
        key: Hashable = None
        if kind == "ReadVariableOp":
            known, key = self._reads, id(inputs[0])
        elif is_stateful or any(map(graphs.is_resource, inputs)):
            for each in inputs:
                self._reads.pop(id(each), None)
        else:
            settings = (value.SerializeToString() for value in attributes.values())
            known, key = self._pure, (device, kind, *map(id, inputs), *attributes, *settings)
        if key not in known:
            known[key] = make(kind, inputs)
        ops.append((known[key], attributes))
        return known[key]


@patches.wrap(
    "tensorflow.python.framework.func_graph:FuncGraph._create_op_internal",
    reason="Each variable's update would repeat the ops that all of them have in common.",
)
def _share_ops(shared: SharedOps, *args: Any, **kwargs: Any) -> Operation:
    return graphs.around_op_creation(shared.make)(*args, **kwargs)
