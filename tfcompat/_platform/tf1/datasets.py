"""Read a Dataset in a session: to the host, or straight to a step.

A step cannot stand behind a condition here, since it may make variables. So one call pulls a batch
into variables and tests it, and another runs the step on those variables. Neither copies the batch.
"""

from __future__ import annotations

import threading
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from tfcompat._platform.protocols import Dataset
from tfcompat._platform.runtime_base import ArraySpec, Reading, Run, outputs_of
from tfcompat._platform.tf import default_graph, nest, private, tf
from tfcompat._platform.tf1.callables import GraphCall

_ops = private("ops.gen_resource_variable_ops")
_HOST = "/device:CPU:0"
#: Variables have no kernels for these.
_NOT_HELD = ("uint32", "uint64", "variant", "resource")


def passes(dataset: Dataset, get_session: Callable[[], Any]) -> Callable[[], Iterator[Any]]:
    """A function that starts a pass."""
    iterator = tf.compat.v1.data.make_initializable_iterator(dataset)
    element = iterator.get_next()
    return lambda: _Elements(get_session(), iterator, element)


class _Elements(Iterator[Any]):
    def __init__(self, session: Any, iterator: Any, element: Any) -> None:
        _, self._handle = session.run([iterator.initializer, iterator.string_handle()])
        self._session, self._next = session, session.make_callable(element)

    def __next__(self) -> Any:
        try:
            return self._next()
        except tf.errors.OutOfRangeError:
            raise StopIteration from None

    def handle(self) -> np.ndarray | None:
        """What names the iterator to a step, if it lies in the step's session and on the host."""
        if self._session is not private("keras.backend")._get_session():
            return None
        return np.array(self._handle, object) if _HOST.encode() in self._handle else None


def element_spec(dataset: Dataset) -> Any:
    """The dtypes and shapes of its elements, if variables can hold all of their parts."""
    classes, dtypes, shapes = (outputs_of(dataset, each) for each in ("classes", "types", "shapes"))
    if any(each is not tf.Tensor for each in nest.flatten(classes)):
        return None
    if any(each.name in _NOT_HELD for each in nest.flatten(dtypes)):
        return None
    return nest.map_structure(tf.TensorSpec, shapes, dtypes)


class HeldBatch:
    """Variables that hold one batch at a time, and a step that takes it from them."""

    def __init__(self, reading: Reading, specs: Sequence[ArraySpec]) -> None:
        self._reading, self._size = reading, len(reading.specs)
        self._variables, self._held = [], []
        with tf.device(_HOST):
            for dtype, _ in reading.specs:
                name = default_graph().unique_name("held_batch")
                variable = _ops.var_handle_op(dtype, tf.TensorShape(None), shared_name=name)
                self._variables.append(variable)
                self._held.append(_ops.read_variable_op(variable, dtype))
            with_default = tf.compat.v1.placeholder_with_default
            #: The step's inputs: the batch, and any further one, which must be fed.
            self.inputs = [
                *(with_default(held, spec.shape) for held, spec in zip(self._held, specs)),
                *(tf.compat.v1.placeholder(*spec) for spec in specs[self._size :]),
            ]

    def loop(self, outputs: Sequence[Any], effects: Sequence[Any]) -> _Loop:
        """The loop of a step that was built on ``inputs``."""
        described = self._reading.element_spec
        with tf.device(_HOST):
            handle = tf.compat.v1.placeholder(tf.string, ())
            iterator = tf.compat.v1.data.Iterator.from_string_handle(
                handle,
                nest.map_structure(lambda each: each.dtype, described),
                nest.map_structure(lambda each: each.shape, described),
            )
            columns, fits = self._reading.read(iterator.get_next())
            assignments = list(map(_ops.assign_variable_op, self._variables, columns))
        return _Loop(
            size=self._size,
            put=GraphCall(columns, [], assignments),
            pull=GraphCall([handle], [fits], assignments),
            get=GraphCall([], self._held, []),
            step=GraphCall(self.inputs[self._size :], outputs, effects),
            lock=threading.Lock(),
        )


class _Loop(NamedTuple):
    #: The number of variables.
    size: int
    #: These fill the variables from the host or from an iterator, and bring them to the host.
    put: GraphCall
    pull: GraphCall
    get: GraphCall
    step: GraphCall
    #: Several threads may run one model.
    lock: threading.Lock

    def run(self, elements: _Elements, most: float, values: Sequence[Any]) -> Iterator[Run]:
        """Run on the batch in ``values``, and then on those of ``elements``."""
        handle, numbers = elements.handle(), values[self.size :]
        with self.lock:
            self.put(values[: self.size])
            run = Run(1, [self.step(numbers)])
        yield run
        done = 1
        while handle is not None and done < most and run.steps:
            with self.lock:
                run = self._go_on(handle, [number + done for number in numbers], done + 1 == most)
            yield run
            done += 1

    def _go_on(self, handle: np.ndarray, numbers: list[Any], is_last: bool) -> Run:
        try:
            (fits,) = self.pull([handle])
        except tf.errors.OutOfRangeError:
            return Run(0, [], self.get([]), ended=True)
        if not fits:
            return Run(0, [], self.get([]), refused=True)
        return Run(1, [self.step(numbers)], self.get([]) if is_last else ())
