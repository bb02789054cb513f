"""Run many steps in one call.

Each loop calls the step in one place only. A second call site would get random kernels of its
own, and results would then depend on how steps are grouped.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from tfcompat._platform.runtime_base import FlatFunction, Reading, Run
from tfcompat._platform.tf import private, tf

#: What the iterator has given: no batch, one that the step cannot take, or one that it can.
_NOTHING, _REFUSED, _TAKEN = range(3)


def has_random_kernels(step: Any) -> bool:
    """Whether a concrete function has ops that keep a generator of their own."""
    graph = step.graph.as_graph_def()
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    return any("seed" in node.attr for node in nodes)


def exchanges_one_shape(step: Any) -> bool:
    """Whether each collective op of a concrete function is known to get the same shape always."""
    nested = (node for each in step.graph.as_graph_def().library.function for node in each.node_def)
    own = [op for op in step.graph.get_operations() if op.type.startswith("Collective")]
    return not any(node.op.startswith("Collective") for node in nested) and all(
        op.inputs[0].shape.is_fully_defined() for op in own if op.inputs
    )


def over_stacks(step: Any) -> FlatFunction:
    """Run a concrete function over the leading axis of its inputs."""
    outputs = step.structured_outputs or []

    def loop(stacked: Sequence[Any]) -> Sequence[Any]:
        def body(index: Any, *_: Any) -> list[Any]:
            return [index + 1, *(step(*[value[index] for value in stacked]) or [])]

        steps = tf.shape(stacked[0])[0]
        _, *last = tf.while_loop(
            lambda index, *_: index < steps,
            body,
            [tf.constant(0), *(tf.zeros([], output.dtype) for output in outputs)],
            shape_invariants=[tf.TensorShape([]), *(tf.TensorShape(None) for _ in outputs)],
            parallel_iterations=1,
        )
        return last

    return loop


def over_iterator(step: Any, reading: Reading) -> FlatFunction:
    """Run a concrete function on a first batch, and then on those that an iterator gives.

    The result takes the iterator's handle, the most steps to run, and the step's inputs. It
    returns what ``as_run`` takes apart. Each variable of the loop, and each input and output of a
    branch, costs several ops in every step, so there are as few as can be.
    """
    outputs, size = step.structured_outputs or [], len(reading.specs)

    def loop(inputs: Sequence[Any]) -> Sequence[Any]:
        handle, most, *first = inputs

        def body(left: Any, _: Any, batch: list[Any], numbers: list[Any], kept: list[Any]) -> Any:
            known = [tf.identity(each) for each in batch]
            for each, like in zip(known, first):
                each.set_shape(like.shape)
            graph = left.graph
            start = len(graph.get_operations())
            results = step(*known, *numbers) or []
            # The Dataset may read what the step changes, so it waits for the step.
            awaited = [] if reading.overlaps else graph.get_operations()[start:][-1:]
            with tf.control_dependencies(awaited):
                left = left - 1
            found, *batch = _following(handle, left > 0, batch, reading)
            kept = _added(kept, results) if reading.all else results
            return [left, found, batch, [number + 1 for number in numbers], kept]

        scalar, unknown = tf.TensorShape([]), tf.TensorShape(None)
        kept = _no_outputs(outputs) if reading.all else [tf.zeros([], o.dtype) for o in outputs]
        shapes = [tf.TensorShape(spec.shape) for spec in reading.specs]
        numbers = first[size:]
        left, found, batch, _, kept = tf.while_loop(
            lambda left, found, *_: found > _REFUSED,
            body,
            [most, tf.constant(_TAKEN), first[:size], numbers, kept],
            [scalar, scalar, shapes, [scalar] * len(numbers), [unknown] * len(kept)],
            parallel_iterations=1,
        )
        status = tf.stack([most - left, found])
        return [status, *batch, *(_joined(kept, outputs) if reading.all else kept)]

    return loop


def gathering(identity: Any, reading: Reading) -> FlatFunction:
    """Like ``over_iterator``, with the batches themselves as outputs, stacked."""
    loop, size = over_iterator(identity, reading._replace(all=True)), len(reading.specs)

    def gather(inputs: Sequence[Any]) -> Sequence[Any]:
        with tf.device("/device:CPU:0"):
            status, *others = loop(inputs)
            pairs = zip(others[size::2], inputs[2:])
            stacks = [tf.reshape(flat, [status[0], *like.shape]) for flat, like in pairs]
        return [status, *others[:size], *stacks]

    return gather


def _following(handle: object, wanted: object, last: list[Any], reading: Reading) -> list[Any]:
    """What the iterator has given, and that batch or else the last one."""
    structure, ops = private("data.util.structure"), tf.raw_ops
    layout = {
        "output_types": structure.get_flat_tensor_types(reading.element_spec),
        "output_shapes": structure.get_flat_tensor_shapes(reading.element_spec),
    }
    optional = tf.cond(
        wanted,
        lambda: ops.IteratorGetNextAsOptional(iterator=handle, **layout),
        lambda: ops.OptionalNone(),
    )

    def opened() -> list[Any]:
        flat = ops.OptionalGetValue(optional=optional, **layout)
        batch, fits = reading.read(structure.from_tensor_list(reading.element_spec, flat))
        return [_REFUSED + tf.cast(fits, tf.int32), *batch]

    def nothing() -> list[Any]:
        return [tf.constant(_NOTHING), *last]

    return list(tf.cond(ops.OptionalHasValue(optional=optional), opened, nothing))


def _no_outputs(outputs: Sequence[Any]) -> list[Any]:
    """For each output, a list for its flattened values and one for its shapes."""
    return [
        tf.raw_ops.EmptyTensorList(element_shape=[-1], max_num_elements=-1, element_dtype=dtype)
        for output in outputs
        for dtype in (output.dtype, tf.int64)
    ]


def _added(lists: Sequence[Any], results: Sequence[Any]) -> list[Any]:
    items = []
    for result in results:
        shape = tf.shape(result, tf.int64)
        items += [tf.reshape(result, [-1]), tf.concat([tf.shape(shape, tf.int64), shape], 0)]
    push = tf.raw_ops.TensorListPushBack
    return [push(input_handle=each, tensor=item) for each, item in zip(lists, items)]


def _joined(lists: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
    dtypes = [dtype for output in outputs for dtype in (output.dtype, tf.int64)]
    return [
        tf.raw_ops.TensorListConcat(input_handle=each, element_dtype=dtype)[0]
        for each, dtype in zip(lists, dtypes)
    ]


def as_run(
    values: Sequence[Any],
    most: int,
    reading: Reading,
    as_columns: FlatFunction,
    as_outputs: FlatFunction,
) -> Run:
    """What a call of ``over_iterator``'s loop has returned."""
    size = len(reading.specs) + 1
    steps, found = values[0].numpy().tolist()
    kept = list(as_outputs(values[size:]))
    outputs = [kept]
    if reading.all:
        columns = [_parted(*pair) for pair in zip(kept[::2], kept[1::2])]
        outputs = [[column[index] for column in columns] for index in range(steps)]
    refused = found == _REFUSED
    last = as_columns(values[1:size]) if refused or steps > 1 else []
    return Run(steps, outputs, last, refused, ended=steps < most and not refused)


def _parted(flat: np.ndarray, ranks_and_sizes: np.ndarray) -> list[np.ndarray]:
    numbers, start, parts = iter(ranks_and_sizes.tolist()), 0, []
    for rank in numbers:
        shape, stop = [next(numbers) for _ in range(rank)], 1
        for size in shape:
            stop *= size
        parts.append(flat[start : start + stop].reshape(shape))
        start += stop
    return parts
