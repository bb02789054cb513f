"""Run many steps in one call.

Each loop calls the step in one place only. A second call site would get random kernels of its
own, and results would then depend on how steps are grouped.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from tfcompat._platform.runtime_base import FlatFunction, Reading, Run
from tfcompat._platform.tf import default_graph, private, tf
from tfcompat._platform.tf2.looped_step import HOST, LoopedStep, Waiting

#: What the iterator has given: no batch, one that the step cannot take, or one that it can.
_NOTHING, _REFUSED, _TAKEN = range(3)


def over_stacks(step: LoopedStep) -> FlatFunction:
    """Run a step over the leading axis of its inputs."""

    def loop(stacked: Sequence[Any]) -> Sequence[Any]:
        def inputs(index: Any) -> list[Any]:
            with tf.device(HOST):
                return [value[index] for value in stacked]

        def body(index: Any, parts: list[Any], _: object) -> list[Any]:
            following = index + 1
            coming = parts and step.prefetched(lambda: inputs(following), following < steps)
            return _left_in_place([following, coming, step(inputs(index), parts)])

        steps, parts = tf.shape(stacked[0])[0], step.prefetched(lambda: inputs(0))
        *_, last = tf.while_loop(
            lambda index, *_: index < steps,
            body,
            [tf.constant(0), parts, [tf.zeros([], output.dtype) for output in step.outputs]],
            [tf.TensorShape([]), step.part_shapes, [tf.TensorShape(None)] * len(step.outputs)],
            parallel_iterations=1,
        )
        return list(last)

    return loop


def over_iterator(step: LoopedStep, reading: Reading, waiting: Waiting | None) -> FlatFunction:
    """Run a step on a first batch, and then on those that an iterator gives.

    The result takes the iterator's handle, the most steps to run, and the step's inputs. It
    returns what ``as_run`` takes apart. Each variable of the loop, and each input and output of a
    branch, costs several ops in every step, so there are as few as can be.
    """
    outputs, size = step.outputs, len(reading.specs)

    def loop(inputs: Sequence[Any]) -> Sequence[Any]:
        handle, most, *first = inputs

        def shaped(batch: Sequence[Any]) -> list[Any]:
            with tf.device(HOST):
                known = [tf.identity(each) for each in batch]
            for each, like in zip(known, first):
                each.set_shape(like.shape)
            return known

        def read(left: Any, batch: list[Any], after: Sequence[Any]) -> tuple[Any, Any, list[Any]]:
            with tf.device(HOST):
                with tf.control_dependencies(after):
                    left = left - 1
                found, *batch = _following(handle, left > 0, batch, reading)
            return left, found, batch

        def body(left: Any, _: Any, batch: list[Any], numbers: Any, parts: Any, kept: Any) -> Any:
            current, graph = [*shaped(batch), *numbers], left.graph
            if reading.overlaps:
                left, found, coming = read(left, batch, [waiting.keep(current)] if waiting else [])
                results = step(current, parts, waiting and waiting.gate(found))
            else:  # The Dataset may read what the step changes.
                start = len(graph.get_operations())
                results = step(current, parts)
                left, found, coming = read(left, batch, graph.get_operations()[start:][-1:])
            parts = parts and step.prefetched(lambda: [*shaped(coming), *numbers], found > _REFUSED)
            kept = _added(kept, results) if reading.all else results
            numbers = [number + 1 for number in numbers]
            return _left_in_place([left, found, coming, numbers, parts, kept])

        scalar, unknown = tf.TensorShape([]), tf.TensorShape(None)
        kept = _no_outputs(outputs) if reading.all else [tf.zeros([], o.dtype) for o in outputs]
        starts, invariants = zip(
            (most, scalar),
            (tf.constant(_TAKEN), scalar),
            (first[:size], [tf.TensorShape(spec.shape) for spec in reading.specs]),
            (first[size:], [scalar] * len(first[size:])),
            (step.prefetched(lambda: first), step.part_shapes),
            (kept, [unknown] * len(kept)),
        )
        left, found, batch, _, _, kept = tf.while_loop(
            lambda left, found, *_: found > _REFUSED,
            body,
            list(starts),
            list(invariants),
            parallel_iterations=1,
        )
        status = tf.stack([most - left, found])
        return [status, *batch, *(_joined(kept, outputs) if reading.all else kept)]

    return loop


def gathering(identity: LoopedStep, reading: Reading) -> FlatFunction:
    """Like ``over_iterator``, with the batches themselves as outputs, stacked."""
    loop, size = over_iterator(identity, reading._replace(all=True), None), len(reading.specs)

    def gather(inputs: Sequence[Any]) -> Sequence[Any]:
        with tf.device(HOST):
            status, *others = loop(inputs)
            pairs = zip(others[size::2], inputs[2:])
            stacks = [tf.reshape(flat, [status[0], *like.shape]) for flat, like in pairs]
        return [status, *others[:size], *stacks]

    return gather


def _left_in_place(results: list[Any]) -> list[Any]:
    """Return these from a loop's body, each on the device where it is.

    TensorFlow passes each through an identity that waits for all effects of the body. On another
    device, that would hold back the transfer until the step has ended.
    """
    default_graph()._add_device_to_stack(
        lambda op: op.inputs[0].device if op.type == "Identity" else op.device
    )
    return results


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
