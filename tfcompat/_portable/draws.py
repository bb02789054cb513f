"""What a random layer draws from: the seed, its place in the step, the step and the global row."""

from __future__ import annotations

import collections
import math
import sys
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from tfcompat._common.checks import is_integer
from tfcompat._common.state import Part, PerThread, state
from tfcompat._platform import replica_context, seeds
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer, Tensor
from tfcompat._platform.seeds import Use
from tfcompat._platform.tf import dims, is_tensor, sizes_of, tf
from tfcompat._portable import hashing


class Noise(NamedTuple):
    """The draws of one call of one layer. Each ``part`` has its own."""

    keys: tuple[int, ...]
    step: Any

    def _bits(self, shape: Sequence[Any], part: int) -> Any:
        """The first axis counts the rows, unless its size is fixed at 1."""
        rows, *others = shape or [1]
        shared = not is_tensor(rows) and rows == 1 and replica_context.current() is not None
        positions = tf.constant([0]) if shared else hashing.global_rows(rows)
        columns: Any = 1
        for size in others:
            columns = columns * size
        return tf.reshape(hashing.grid((*self.keys, part), self.step, positions, columns), shape)

    def uniform(self, shape: Sequence[Any], part: int = 0) -> Any:
        """Floats between 0 and 1."""
        return hashing.as_fraction(self._bits(shape, part))

    def normal(self, shape: Sequence[Any]) -> Any:
        """Standard normal floats, by the Box-Muller transform."""
        radius = tf.sqrt(-2 * tf.math.log(self.uniform(shape, 0)))
        return radius * tf.cos(2 * math.pi * self.uniform(shape, 1))

    def kept(self, shape: Sequence[Any], rate: Any, dtype: Any, part: int = 0) -> Any:
        """A dropout mask: zero with the chance ``rate``, and else what keeps the mean at one."""
        mask = tf.cast(hashing.at_least(self._bits(shape, part), rate), dtype)
        if isinstance(rate, (int, float)):
            return mask * (1 / (1 - rate) if rate < 1 else 0)
        return mask / tf.cast(tf.maximum(1 - rate, 1e-7), dtype)


def shape_to_draw(x: Tensor) -> list[Any]:
    """The shape of ``x``, in which a replica's only row does not count as a size that is fixed."""
    sizes, replica = sizes_of(x), replica_context.current()
    if replica and replica.has_one_row and (dims(x) or [None])[0] == 1:
        sizes[0] = replica.rows
    return sizes


class TracedStep:
    """The step that is being traced. ``number`` is a tensor."""

    def __init__(self, use: Use, number: Tensor) -> None:
        self.use, self.number = use, number
        #: Whether a layer has drawn, so that the step must be counted.
        self.drew = False


class ReplicaDraws:
    """Numbers the calls of random layers within one replica's step."""

    def __init__(self, traced_step: TracedStep, number: Tensor) -> None:
        self._traced_step, self._number = traced_step, number
        self._loops = len(runtime.enclosing_loops())
        self._calls: collections.Counter[int | None] = collections.Counter()

    def restart(self) -> None:
        """Count from the first call again."""
        self._calls.clear()

    def take(self, layer: object, seed: int | None) -> Noise | None:
        """Take a layer's next draws.

        Nothing in a loop, whose rounds would all get the same draws.
        """
        if len(runtime.enclosing_loops()) > self._loops:
            return None
        self._traced_step.drew = True
        owner = None if seed is None else id(layer)
        self._calls[owner] += 1
        return Noise(
            (*_seed_keys(seed), self._traced_step.use, self._calls[owner] - 1), self._number
        )


class Clock(Part):
    """Counts the draws outside the steps that we compile: in the user's own graphs, or eager."""

    def __init__(self) -> None:
        self._variable: Any = None
        self._start = 0

    def _exists(self) -> bool:
        return self._variable is not None and runtime.is_alive(self._variable)

    def take(self) -> Tensor:
        """The count so far, as a tensor. It goes up each time that the tensor is computed."""
        with tf.init_scope():
            if not self._exists():
                self._variable = runtime.plain_variable(np.int64(self._start))
        return tf.cast(self._variable.assign_add(1) - 1, tf.int32)

    def get(self) -> int:
        """The count so far."""
        return int(runtime.evaluate([self._variable])[0]) if self._exists() else self._start

    def set(self, count: int) -> None:
        """Go on from ``count``."""
        self._start = count
        if self._exists():
            tf.keras.backend.set_value(self._variable, count)


_exporting = PerThread(False)


def noise_for(layer: Layer, training: object) -> Noise | None:
    """The draws for this call of a layer; ``None`` where they are left to Keras."""
    seed = getattr(layer, "seed", None)
    seed = int(seed) if seed is not None and is_integer(seed) else None
    replica = replica_context.current()
    if replica is not None:
        return replica.draws.take(layer, seed) if replica.draws and seeds.is_portable() else None
    # Replicas would race for the clock, and an exported model cannot hold it.
    if is_tensor(training) or tf.distribute.has_strategy() or _is_exporting():
        return None
    return Noise((*_seed_keys(seed), Use.ELSEWHERE), state.of(Clock).take())


def _seed_keys(own: int | None) -> tuple[int, int]:
    return (seeds.current() or 0, 0) if own is None else (own, 1)


patches = Patches(Span.PORTABLE)


def _module_that_exports() -> list[object]:
    export = getattr(tf.keras.experimental, "export_saved_model", None)
    return [export and sys.modules[export.__module__]]


@patches.wrap(
    "tensorflow.python.saved_model.save:_build_meta_graph",
    reason="An exported model cannot hold the counter of portable draws.",
    when="train_step",
)
@patches.wrap(
    "tf.keras.Model.export",
    reason="Keras 3 traces the model before that export begins.",
    when="keras3",
)
@patches.wrap(
    "tensorflow.python.saved_model.save:save",
    "tf.compat.v1.saved_model.save",
    "tf.saved_model.save",
    reason="The same, where these releases begin an export.",
    when="keras_knows_strategies and not train_step",
)
@patches.wrap(
    "<the module of export_saved_model>._export_mode",
    reason="The same, for an export from a session.",
    when="sessions and keras_knows_strategies",
    on=_module_that_exports,
)
def _note_export(export: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    with _exporting.set_to(True):
        return export(*args, **kwargs)


def _is_exporting() -> bool:
    return (_exporting.get() and not tf.executing_eagerly()) or runtime.in_plain_graph()


def is_training(training: object) -> Any:
    """A bool, or a tensor if the graph decides."""
    training = framework.resolve_training(training)
    if is_tensor(training) and hasattr(training, "numpy"):
        return bool(training)
    return training if is_tensor(training) else bool(training)
