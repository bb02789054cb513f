"""A step as a loop calls it: beside the reading of the next batch, and its way to the devices."""

from __future__ import annotations

import functools
from typing import Any, Callable, Sequence

from tfcompat._platform.protocols import Tensor
from tfcompat._platform.runtime_base import ArraySpec, FlatFunction, Looping, Prefetch
from tfcompat._platform.tf import default_graph, private, tf
from tfcompat._platform.tf2 import concrete

#: Where batches are read and split. Left to itself, TensorFlow would choose the first GPU.
HOST = "/device:CPU:0"


class LoopedStep:
    """A concrete function of a batch's inputs, of their prefetched parts, and of a gate."""

    def __init__(
        self,
        function: FlatFunction,
        specs: Sequence[ArraySpec],
        prefetch: Prefetch | None = None,
        gated: bool = False,
    ) -> None:
        """If ``gated``, the step changes nothing until its gate has a value."""
        self.specs, self.is_gated = specs, gated
        self._devices: Sequence[str] = ()
        self._parts: list[ArraySpec] = []
        if prefetch is not None:
            self._splitting = concrete.trace(functools.partial(self._split, prefetch), specs)
        #: Those of the prefetched parts, with any number of rows.
        self.part_shapes = [tf.TensorShape([None, *spec.shape[1:]]) for spec in self._parts]
        specs = [*specs, *self._parts]
        #: A TPU runs its part of the step as one op, so the whole call waits for the gate.
        self._waits_whole = False
        if gated:
            function = functools.partial(self._gated, function)
            specs = [*specs, ArraySpec(tf.int32, ())]
        self.function = concrete.trace(function, specs)
        self.outputs = self.function.structured_outputs or []

    def _split(self, prefetch: Prefetch, inputs: Sequence[Tensor]) -> list[Any]:
        placed = prefetch(inputs)
        self._devices = [device for device, _ in placed]
        self._parts = [ArraySpec(part.dtype, tuple(part.shape.as_list())) for _, part in placed]
        return [part for _, part in placed]

    def _gated(self, function: FlatFunction, inputs: Sequence[Any]) -> Sequence[Any]:
        with tf.device(HOST):
            gate = tf.identity(inputs[-1]).op
        outputs, ops = function(inputs[:-1]), default_graph().get_operations()
        self._waits_whole = any(op.type == "TPUReplicateMetadata" for op in ops)
        for op in [] if self._waits_whole else filter(_may_change_state, ops):
            op._add_control_input(gate)
        return outputs

    def prefetched(self, inputs: Callable[[], Sequence[Any]], wanted: Any = None) -> list[Any]:
        """Split a batch on the host, and send each part to its device.

        Unless ``wanted``, no step follows that could take them, and the parts are empty.
        """
        if not self._parts:
            return []

        def split() -> list[Any]:
            return list(self._splitting(*inputs()))

        def empty() -> list[Any]:
            sizes = ([size or 0 for size in shape.as_list()] for shape in self.part_shapes)
            return [tf.zeros(each, spec.dtype) for each, spec in zip(sizes, self._parts)]

        with tf.device(HOST):
            parts = split() if wanted is None else tf.nest.flatten(tf.cond(wanted, split, empty))
        return list(map(_on_device, parts, self._devices))

    def __call__(self, inputs: Sequence[Any], parts: Sequence[Any], gate: Any = None) -> list[Any]:
        """Put the step into the current graph."""
        gates = [tf.constant(0) if gate is None else gate] if self.is_gated else []
        # TensorFlow drops a wait for an input, yet does not hold the function's ops back for it.
        awaited = [_on_device(each, HOST) for each in gates if self._waits_whole]
        with tf.control_dependencies(awaited):
            return list(self.function(*inputs, *parts, *gates) or [])

    def looping(self, run: Callable[..., Any]) -> Looping:
        """Describe a loop around the step."""
        once = functools.lru_cache(maxsize=None)
        return Looping(run, once(self._single), once(self._exchanges_one_shape))

    def _single(self) -> FlatFunction | None:
        # A second call site would give ops that keep a generator another one.
        graph = self.function.graph.as_graph_def()
        if any("seed" in node.attr for node in [*graph.node, *_nested_nodes(graph)]):
            return None
        takes_more = self.is_gated or self._parts
        alone = concrete.trace(self._alone, self.specs) if takes_more else self.function
        return concrete.flat_call(alone, self.function)

    def _alone(self, inputs: Sequence[Any]) -> list[Any]:
        return self(inputs, self.prefetched(lambda: inputs))

    def _exchanges_one_shape(self) -> bool:
        graph = self.function.graph
        own = [op for op in graph.get_operations() if op.type.startswith("Collective")]
        nested = _nested_nodes(graph.as_graph_def())
        return not any(node.op.startswith("Collective") for node in nested) and all(
            op.inputs[0].shape.is_fully_defined() for op in own if op.inputs
        )


class Waiting:
    """Keeps the inputs of a step for as long as its gate is shut.

    An error in the data ends the whole call, and the gate never opens. What is kept here then is
    the last sound batch, which has yet to run.
    """

    def __init__(self, specs: Sequence[ArraySpec]) -> None:
        self._specs = specs
        make = private("ops.resource_variable_ops").ResourceVariable
        with tf.init_scope(), tf.device(HOST):
            self._kept = make(tf.raw_ops.OptionalNone(), trainable=False)

    def keep(self, inputs: Sequence[Any]) -> Any:
        """Make the op that keeps them."""
        with tf.device(HOST):
            return self._assigned(tf.raw_ops.OptionalFromValue(components=inputs))

    def gate(self, after: Tensor) -> Any:
        """Forget them once that tensor has a value. Gives the gate, which opens then."""
        with tf.device(HOST), tf.control_dependencies([after]):
            forgotten = self._assigned(tf.raw_ops.OptionalNone())
        with tf.device(HOST), tf.control_dependencies([forgotten]):
            return tf.identity(after)

    def take(self) -> list[Any]:
        """Give the inputs that a failed call has left, if any."""
        with tf.device(self._kept.device):
            kept = tf.raw_ops.ReadVariableOp(resource=self._kept.handle, dtype=tf.variant)
            self._assigned(tf.raw_ops.OptionalNone())
            if not tf.raw_ops.OptionalHasValue(optional=kept):
                return []
            dtypes, shapes = zip(*self._specs)
            return list(
                tf.raw_ops.OptionalGetValue(
                    optional=kept, output_types=dtypes, output_shapes=shapes
                )
            )

    def _assigned(self, optional: Tensor) -> Any:
        return tf.raw_ops.AssignVariableOp(resource=self._kept.handle, value=optional)


def _may_change_state(op: Any) -> bool:
    return bool(op._is_stateful and op.type not in ("ReadVariableOp", "ResourceGather"))


def _on_device(tensor: Tensor, device: str) -> Any:
    with tf.device(device):
        return tf.identity(tensor)


def _nested_nodes(graph: Any) -> list[Any]:
    return [node for function in graph.library.function for node in function.node_def]
