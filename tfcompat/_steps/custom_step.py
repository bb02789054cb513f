"""Compile and run the user's own step."""

from __future__ import annotations

import functools
import time
from typing import Any, Callable, Sequence

import numpy as np

from tfcompat._common.state import state
from tfcompat._devices import strategies
from tfcompat._errors import InputError
from tfcompat._input import arrays, cluster_sync, composites
from tfcompat._input.batch import Batch
from tfcompat._model_state import reach
from tfcompat._platform import kernels, seeds
from tfcompat._platform.generations import runtime
from tfcompat._platform.patching import all_of
from tfcompat._platform.protocols import Strategy
from tfcompat._platform.replica_context import refuse_nesting
from tfcompat._platform.runtime_base import ArraySpec, Feature
from tfcompat._platform.seeds import Use
from tfcompat._platform.tf import (
    as_dtype,
    default_graph,
    dims,
    flatten,
    is_tensor,
    is_variable,
    nest,
    pack,
    tf,
)
from tfcompat._portable.draws import Clock, TracedStep
from tfcompat._steps import events
from tfcompat._steps.cache import ProgramCache
from tfcompat._steps.custom_trace import Body, CustomTrace, Inputs
from tfcompat._steps.program import Program
from tfcompat._steps.replicas import splitting
from tfcompat._steps.replicas.python_draws import PythonDraws
from tfcompat._steps.replicas.trace import can_split, one_trace_at_a_time

# These mark the places of the arguments that are fed on each call.
_SHARED, _SPREAD = object(), object()
_STEPS = "custom steps"


class _Call:
    """A call taken apart: into what a graph is made from, and what is fed to it."""

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Any,
        batch: object,
        reduce: str | None,
        strategy: Strategy,
    ) -> None:
        self.function, self.reduce, self.strategy = function, reduce, strategy
        self.shared: list[Any] = []
        self.spread: list[Any] = []
        self.arguments = _map(self._take_out, arguments) if any(arguments) else arguments
        self.batch: list[Any] = []
        self.batch_structure = None
        if batch is not None:
            batch = arrays.as_arrays(batch, "batch", keep=_needs_no_array)
            self.batch_structure, leaves = flatten(batch)
            if any(map(_is_spread, leaves)):
                raise InputError(
                    "batch is already distributed. Pass a global batch, or pass this one in args."
                )
            self.batch = [_narrowed(leaf) for leaf in Batch(None, leaves).loaded().arrays]

    def _take_out(self, leaf: object) -> Any:
        if not _is_input(leaf):
            return leaf
        (self.spread if _is_spread(leaf) else self.shared).append(_narrowed(leaf))
        return _SPREAD if _is_spread(leaf) else _SHARED

    def step(self, rows: Sequence[Any], parts: Sequence[Any]) -> Any:
        """Call the user's function with a replica's rows, and its shared and distributed values."""
        inputs = {id(_SHARED): iter(parts), id(_SPREAD): iter(parts[len(self.shared) :])}
        args, kwargs = _map(
            lambda leaf: next(inputs[id(leaf)]) if id(leaf) in inputs else leaf, self.arguments
        )
        if self.batch_structure is not None:
            first = pack(self.batch_structure, rows)
            args = (*(first if type(first) is tuple else [first]), *args)
        return runtime.autograph(self.function)(*args, **kwargs)

    def tracer(self) -> CustomTrace:
        """What builds the step's graph."""
        several = self.strategy.num_replicas_in_sync > 1
        draws = PythonDraws([self.function, self.arguments]) if several else None
        return CustomTrace(self.strategy, self.step, self.reduce, draws)


def run(
    function: Callable[..., Any],
    arguments: object,
    batch: object,
    reduce: str | None,
    strategy: Strategy,
    retrace: bool,
) -> Any:
    """Run ``function`` on every replica. ``arguments`` is the pair of args and kwargs."""
    refuse_nesting("run_replica")
    strategy = strategies.given_or_in_use(strategy)
    strategies.check_usable(strategy)
    runtime.require(Feature.CUSTOM_STEPS, strategy)
    call = _Call(function, arguments, batch, reduce, strategy)
    if runtime.inside_function():
        return _run_inline(call)
    if retrace:
        state.of(ProgramCache).forget(lambda key: key[0] is _code_of(function))
    run_step = _run_eagerly if runtime.runs_eagerly(strategy) else _run_compiled
    if not events.listeners():
        return run_step(call)[1]
    with all_of(listener.running_custom_step() for listener in events.listeners()):
        started = time.perf_counter()
        program, result = run_step(call)
        for listener in events.listeners():
            inputs = arguments if batch is None else batch
            listener.after_custom_step(program, inputs, result, time.perf_counter() - started)
    return result


def _run_inline(call: _Call) -> Any:
    # Inside the user's ``tf.function``, the step becomes part of their graph.
    batch, shared = (list(map(composites.in_graph, each)) for each in (call.batch, call.shared))
    replicas, structures = call.strategy.num_replicas_in_sync, []
    numbered = seeds.numbers_steps()
    traced_step = TracedStep(Use.ELSEWHERE, state.of(Clock).take()) if numbered else None
    inputs = Inputs(batch, shared, call.spread, traced_step)

    def branch(whole: bool) -> Sequence[Any]:
        structure, tensors = call.tracer().in_place(whole, inputs)
        structures.append(structure)
        return tensors

    sizes = [(dims(column) or [None])[0] for column in batch]
    if batch and None not in sizes:
        tensors = branch(not can_split(call.strategy, arrays.row_count(batch, "batch")))
    elif not batch or replicas == 1 or runtime.is_tpu(call.strategy):
        tensors = branch(False)
    else:
        too_few = splitting.row_count(batch[0]) < replicas
        # A constant leads, so that a step without results still gives both branches an output.
        _, *tensors = nest.flatten(
            tf.cond(too_few, lambda: [0, *branch(True)], lambda: [0, *branch(False)])
        )
    return pack(structures[-1], tensors)


def _run_eagerly(call: _Call) -> tuple[object, Any]:
    """On one device, as plain Python. The step's code stands for its program."""
    code, step = _code_of(call.function), (call.function, call.arguments)
    for listener in events.listeners():
        listener.before_custom_step(code, code, lambda: [it for _, it in reach.Walk(step)])
    batch, shared = (list(map(composites.in_graph, each)) for each in (call.batch, call.shared))
    number = tf.constant(seeds.streams().counts[_STEPS])
    traced_step = TracedStep(Use.CUSTOM_STEP, number) if seeds.numbers_steps() else None
    runtime.prepare(call.strategy)
    with strategies.scope(call.strategy):
        inputs = Inputs(batch, shared, call.spread, traced_step)
        structure, tensors = call.tracer().in_place(False, inputs)
    seeds.take(_STEPS, bool(traced_step and traced_step.drew))
    return code, pack(structure, tensors)


def _run_compiled(call: _Call) -> tuple[Program, Any]:
    strategy, replicas = call.strategy, call.strategy.num_replicas_in_sync
    parts = [part for value in call.spread for part in runtime.components(strategy, value)]
    values = runtime.feedable([*call.batch, *call.shared, *parts])
    specs = tuple(ArraySpec(as_dtype(value.dtype), tuple(value.shape)) for value in values)
    forms = [composites.form_of(value) for value in values]
    shared_at, parts_at = len(call.batch), len(call.batch) + len(call.shared)
    rows = arrays.row_count(values[:shared_at], "batch") if call.batch else replicas
    whole = not can_split(strategy, rows)
    here = len(runtime.replicas_here(strategy))

    def compile(body: Body) -> Program:
        def step(inputs: list[Any], traced_step: TracedStep | None) -> tuple[Any, Sequence[Any]]:
            spread = [
                runtime.per_replica(strategy, inputs[start : start + here])
                for start in range(parts_at, len(inputs), here)
            ]
            return body(Inputs(inputs[:shared_at], inputs[shared_at:parts_at], spread, traced_step))

        return Program(step, forms, specs, Use.CUSTOM_STEP)

    def make_program() -> Program:
        runtime.prepare(strategy)
        with one_trace_at_a_time(), strategies.scope(strategy):
            return call.tracer().program(whole, compile)

    step = {"func": call.function, "args": call.arguments}
    step["owners"] = default_graph(), strategy  # clear_session() ends what was built in the graph.
    form = repr(call.batch_structure), call.reduce, specs, tuple(forms)
    key = (_code_of(call.function), form, seeds.program_key())

    entry = state.of(ProgramCache).get(key, step, make_program)
    program: Program = entry.program
    for listener in events.listeners():
        listener.before_custom_step(program, key[0], entry.captured)
    if call.batch and runtime.spans_workers(strategy):
        with strategies.scope(strategy):
            cluster_sync.require_same_batch(strategy, [_on_host(values[shared_at - 1])])
    number = np.int32(seeds.take(_STEPS, program.draws))
    with kernels.explained():
        return program, program.result(program.run(program.inputs(values, number)), as_tensors=True)


def _on_host(column: object) -> Any:
    return column if isinstance(column, composites.Composite) else np.asarray(column)


def _needs_no_array(leaf: object) -> bool:
    is_traced = composites.is_composite(leaf) and runtime.inside_function()
    return is_tensor(leaf) or _is_spread(leaf) or is_traced


def _code_of(function: object) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__code__", type(function))


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    """Map over plain containers only; the lists that a model tracks must stay themselves."""
    if type(value) is dict:
        return {key: _map(function, value[key]) for key in sorted(value, key=str)}
    if type(value) in (list, tuple):
        return type(value)(_map(function, item) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(_map(function, item) for item in value))
    return function(value)


def _is_spread(leaf: object) -> bool:
    return type(leaf) is not np.ndarray and runtime.is_distributed(leaf) and not is_variable(leaf)


def _is_input(leaf: object) -> bool:
    return isinstance(leaf, (float, np.ndarray, np.generic)) or is_tensor(leaf) or _is_spread(leaf)


def _narrowed(leaf: object) -> Any:
    """Python's and NumPy's doubles become Keras's float type."""
    if isinstance(leaf, composites.Composite):
        return arrays.narrowed(leaf)
    if isinstance(leaf, (float, np.ndarray, np.generic)):
        return arrays.narrowed(np.asarray(leaf))
    return leaf
