"""The runtime of TensorFlow 2.x."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import logging
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from tfcompat._common.state import temporarily
from tfcompat._errors import UnsupportedError
from tfcompat._platform import collectives, graphs, replica_context, seeds
from tfcompat._platform.held import Held
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Dataset, Model, Resolver, Strategy, Tensor
from tfcompat._platform.runtime_base import (
    ArraySpec,
    FlatFunction,
    Looping,
    Prefetch,
    Reading,
    Rehearsal,
    Run,
    Runtime,
    TensorView,
    too_late,
)
from tfcompat._platform.tf import default_graph, flatten, has, private, tf
from tfcompat._platform.tf2 import clustering, concrete, loops, source, tpu, updates
from tfcompat._platform.tf2.looped_step import LoopedStep, Waiting

logger = logging.getLogger("tfcompat")
_tracing = Patches(Span.TRACE)
_Function = private("eager.def_function").Function


class FunctionRuntime(Runtime):
    """Steps are concrete functions."""

    tpu_description = "experimental_connect_to_cluster and " + (
        "tf.distribute.TPUStrategy" if has.stable_tpu_strategy else "experimental.TPUStrategy"
    )
    run_description = f"strategy.{has.run_method} in a tf.function"
    concrete_types = (np.ndarray, tf.Tensor)
    traces_twice = True

    def check_mode(self) -> None:
        if self.in_plain_graph():
            raise UnsupportedError(
                "On TensorFlow 2, tfcompat needs eager execution. Remove the call to "
                "disable_eager_execution() or disable_v2_behavior(), or leave the tf.Graph."
            )

    def in_plain_graph(self) -> bool:
        if tf.executing_eagerly():
            return False
        with tf.init_scope():
            return not tf.executing_eagerly()

    def tpu_resolver_class(self) -> type:
        return tf.distribute.cluster_resolver.TPUClusterResolver

    def start_tpu(self, resolver: Resolver) -> tuple[Any, Strategy]:
        return tpu.start(resolver)

    def cpu_devices(self, count: int) -> list[str]:
        config = tf.config.experimental
        cpu = config.list_physical_devices("CPU")[0]
        if count > len(config.get_virtual_device_configuration(cpu) or [cpu]):
            try:
                devices = [config.VirtualDeviceConfiguration() for _ in range(count)]
                config.set_virtual_device_configuration(cpu, devices)
            except RuntimeError as error:
                raise too_late(f'strategy_scope("cpu", replicas={count})') from error
        return [f"/device:CPU:{index}" for index in range(count)]

    def mirrored(self, devices: list[str]) -> Any:
        strategy = super().mirrored(devices)
        # Some releases leave this pool to the interpreter's teardown, which prints an error.
        pool = getattr(getattr(strategy.extended, "_collective_ops", None), "_pool", None)
        if pool is not None:
            atexit.register(pool.close)
        return strategy

    def set_threads(self, count: int) -> None:
        pools = tf.config.threading
        try:
            if pools.get_intra_op_parallelism_threads() != count:
                pools.set_intra_op_parallelism_threads(count)
            if pools.get_inter_op_parallelism_threads() != count:
                pools.set_inter_op_parallelism_threads(count)
        except RuntimeError as error:
            raise too_late(f"set_deterministic(threads={count})") from error

    def set_seed(self, seed: int) -> None:
        tf.random.set_seed(seed)

    def prepare(self, strategy: Strategy) -> None:
        # Devices and the seed outlive ``clear_session()`` here.
        collectives.give_own_keys(strategy)

    def compile(self, function: FlatFunction, specs: Sequence[ArraySpec]) -> FlatFunction:
        step = concrete.trace(function, specs)
        return concrete.flat_call(step, step)

    def compile_stacked(
        self, function: FlatFunction, specs: Sequence[ArraySpec], prefetch: Prefetch | None
    ) -> Looping:
        step = LoopedStep(function, specs, prefetch)
        stacked = [ArraySpec(dtype, (None, *shape)) for dtype, shape in specs]
        loop = concrete.trace(loops.over_stacks(step), stacked)
        return step.looping(concrete.flat_call(loop, step.function))

    def spec_for_loops(self, dataset: Dataset) -> Any:
        if self.is_remote(dataset) and (_calls_python(dataset) or not has.loops_across_machines):
            return None
        return dataset.element_spec

    def compile_reading(
        self, function: FlatFunction, specs: Sequence[ArraySpec], reading: Reading
    ) -> Looping:
        step = LoopedStep(function, specs, reading.prefetch, reading.overlaps and reading.trains)
        waiting = Waiting(specs) if step.is_gated else None
        loop = loops.over_iterator(step, reading, waiting)
        return step.looping(self._reading(loop, step, reading, self.evaluate, waiting))

    def compile_gathering(self, specs: Sequence[ArraySpec], reading: Reading) -> Looping:
        identity = LoopedStep(list, specs)
        return Looping(self._reading(loops.gathering(identity, reading), identity, reading, _held))

    def _reading(
        self,
        loop: FlatFunction,
        step: LoopedStep,
        reading: Reading,
        as_outputs: FlatFunction,
        waiting: Waiting | None = None,
    ) -> Callable[..., Iterator[Run]]:
        controls = ArraySpec(tf.resource, ()), ArraySpec(tf.int32, ())
        call = concrete.flat_call(concrete.trace(loop, [*controls, *step.specs]), step.function)
        reading = reading._replace(read=None, prefetch=None)  # They refer to the model.
        converters = _held if reading.holds else self.arrays, as_outputs

        def run_once(iterator: Any, most: int, values: Sequence[Any]) -> Run:
            inputs = [iterator._iterator_resource, np.array(most, "int32"), *values]
            return loops.as_run(call(inputs), most, reading, *converters)

        def run(iterator: Any, most: int, values: Sequence[Any]) -> Iterator[Run]:
            try:  # A remote host's error shows only when a result is fetched.
                result = run_once(iterator, most, values)
            except tf.errors.OpError:
                last_sound_batch = waiting and waiting.take()
                if last_sound_batch:
                    run_once(iterator, 1, last_sound_batch)
                raise
            yield result

        return run

    def dense_columns(self, elements: Any, held: bool) -> Iterator[list[Any]]:
        """The iterator's own ``next`` spends most of its time on the element's structure."""
        as_columns = _held if held else self.arrays
        if isinstance(elements, _OnItsDevice) or not _is_synchronous():
            yield from (as_columns(flatten(element)[1]) for element in elements)
            return
        get_next = private("ops.gen_dataset_ops").iterator_get_next
        layout = elements._flat_output_types, elements._flat_output_shapes
        with contextlib.suppress(tf.errors.OutOfRangeError):
            while True:
                yield as_columns(get_next(elements._iterator_resource, *layout))

    def for_another_thread(self, function: FlatFunction) -> FlatFunction:
        context = private("eager.context").context()
        if has.summary_state:
            summaries = private("ops.summary_ops_v2")._summary_state
            writing = dict(vars(summaries))
        else:
            summaries = context._thread_local_data
            writing = {k: v for k, v in vars(summaries).items() if k.startswith("summary_")}
        device = context.device_name

        def call(values: Sequence[Any]) -> Sequence[Any]:
            with tf.device(device), temporarily(summaries, **writing):
                return function(values)

        return call

    def arrays(self, values: Sequence[Any]) -> list[Any]:
        return [value if isinstance(value, np.ndarray) else _view(value) for value in values]

    def xla(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        if has.jit_compile:
            return tf.function(step, jit_compile=True, autograph=False)
        return super().xla(step)

    def xla_between_exchanges(self) -> Applied:
        return clustering.wanted()

    def rehearse(self, function: FlatFunction, arrays: Sequence[Any]) -> Rehearsal:
        step = concrete.trace(function, [ArraySpec(tf.as_dtype(a.dtype), a.shape) for a in arrays])

        def run() -> None:
            with tf.device(tpu.HERE):
                copies = [_copy(value) for value in step.captured_inputs]
                step._call_flat([tf.constant(array) for array in arrays], copies)

        graph = step.graph
        return Rehearsal(graph, [*(out.op for out in graph.outputs), *graph.control_outputs], run)

    def evaluate(self, values: Sequence[Any]) -> list[Any]:
        return [value.numpy() if hasattr(value, "numpy") else np.asarray(value) for value in values]

    def feedable(self, values: Sequence[Any]) -> list[Any]:
        return list(values)

    def passes(self, dataset: Dataset) -> Callable[[], Iterator[Any]]:
        if not self.is_remote(dataset):
            return lambda: _iterator(dataset)
        here = self.local_passes(dataset)
        if here is None or not _calls_python(dataset):
            return lambda: _OnItsDevice(dataset)
        if not has.copies_python_datasets:
            raise UnsupportedError(
                f"The Dataset calls Python, which a TPU's host cannot, and TensorFlow "
                f"{has.tensorflow} cannot move it here. Pass the generator's function or a "
                'Sequence, or make the Dataset under tf.device("/job:localhost").'
            )
        return here  # A remote iterator that calls back into our Python deadlocks on some releases.

    def device_scope_of(self, dataset: Dataset) -> Applied:
        return tf.device(dataset._variant_tensor.device)

    def is_remote(self, dataset: Dataset) -> bool:
        # A cluster's worker names its own devices by its job and task.
        job = tf.DeviceSpec.from_string(dataset._variant_tensor.device).job
        own = private("eager.context").context()._collective_ops_server_def
        return job not in (None, "localhost", own and own.job_name)

    def sees_steps(self, dataset: Dataset) -> bool:
        return _calls_python(dataset) or _captures_state(dataset)

    def local_passes(self, dataset: Dataset) -> Callable[[], Iterator[Any]] | None:
        if not self.is_remote(dataset):
            return None

        def elements() -> Iterator[Any]:
            with self.device_scope_of(dataset):
                copy = private("data.experimental.ops.distribute").replicate(dataset, [tpu.HERE])
            return _OnItsDevice(copy[tpu.HERE])

        return elements

    def autograph(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if isinstance(function, _Function) or tf.executing_eagerly():
            return function
        return _converted(function)

    def enclosing_loops(self) -> list[Any]:
        around = [default_graph()]
        while around[-1].building_function:
            around.append(around[-1].outer_graph)
        return [graph for graph in around if type(graph).__name__.startswith("While")]

    def runs_eagerly(self, strategy: Strategy, model: Model | None = None) -> bool:
        is_for_all = _functions_run_eagerly()
        if not (is_for_all or (model is not None and model.run_eagerly)):
            return False
        if strategy.num_replicas_in_sync > 1 or self.is_tpu(strategy):
            undoing = "turn run_functions_eagerly off"
            raise UnsupportedError(
                "A step cannot run eagerly on several replicas or on a TPU. Debug it on one "
                'device, as in strategy_scope("cpu", replicas=1), or '
                f"{undoing if is_for_all else 'compile the model without run_eagerly'}."
            )
        return True

    @contextlib.contextmanager
    def compiling_functions(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if _functions_run_eagerly():
                stack.callback(_switch(), True)
                _switch()(False)
            yield

    def scope_patches(self, strategy: Strategy) -> Iterator[Applied]:
        yield tpu.file_patches.applied(strategy=strategy)

    def trace_patches(self) -> Iterator[Applied]:
        yield from super().trace_patches()
        yield source.patches.applied()
        yield updates.traced_once()
        yield _tracing.applied()


def _functions_run_eagerly() -> bool:
    module = private("eager.def_function")
    ask = getattr(module, "functions_run_eagerly", None)  # 2.0 has only the switch.
    return bool(ask() if ask else module.RUN_FUNCTIONS_EAGERLY)


def _switch() -> Callable[[bool], None]:
    newer = getattr(tf.config, "run_functions_eagerly", None)
    return newer or tf.config.experimental_run_functions_eagerly


def _iterator(dataset: Dataset) -> Any:
    with tf.device(dataset._variant_tensor.device):
        return iter(dataset)


class _OnItsDevice(Iterator[Any]):
    """A pass over a dataset that lies elsewhere than ops run by default."""

    def __init__(self, dataset: Dataset) -> None:
        self._device, self._iterator = dataset._variant_tensor.device, _iterator(dataset)
        self._iterator_resource = self._iterator._iterator_resource

    def __next__(self) -> Any:
        with tf.device(self._device):
            return next(self._iterator)


def _is_synchronous() -> bool:
    return bool(tf.config.experimental.get_synchronous_execution())


def _held(tensors: Sequence[Tensor]) -> list[Any]:
    return list(map(Held, tensors))


def _view(tensor: Tensor) -> Any:
    value = tensor._numpy()
    if not isinstance(value, np.ndarray):
        return np.asarray(value)
    view = value.view(TensorView)
    view.tensor = tensor
    return view


def _copy(captured: Any) -> Any:
    """The handle of a new variable with the same value. Anything else stays as it is."""
    if captured.dtype != tf.resource:
        return captured
    described = private("ops.resource_variable_ops").get_eager_safe_handle_data(captured)
    if not described.shape_and_type:
        return captured
    with tf.device(captured.device):
        dtype = tf.as_dtype(described.shape_and_type[0].dtype)
        value = tf.raw_ops.ReadVariableOp(resource=captured, dtype=dtype)
    with tf.variable_creator_scope(_plain_variable):
        copy = tf.Variable(value.numpy())
    copy.handle.owner = copy  # A variable takes its value with it when it goes.
    return copy.handle


def _plain_variable(_: object, initial_value: object, **kwargs: object) -> Any:
    return private("ops.resource_variable_ops").ResourceVariable(initial_value)


def _calls_python(dataset: Dataset) -> bool:
    defined = (each.function.graph.as_graph_def() for each in dataset._functions())
    return any(b"PyFunc" in graph.SerializeToString() for graph in defined) or any(
        map(_calls_python, dataset._inputs())
    )


def _captures_state(dataset: Dataset) -> bool:
    """Whether one of its functions uses a variable, a table or a generator from outside."""
    captured = (value for each in dataset._functions() for value in each.function.captured_inputs)
    return any(map(graphs.is_resource, captured)) or any(map(_captures_state, dataset._inputs()))


def _converted(function: Callable[..., Any]) -> Callable[..., Any]:
    # AutoGraph is off for our own code around the step, and on from here.
    convert, status = private("autograph.impl.api").convert, private("autograph.core.ag_ctx")

    def call(*args: object, **kwargs: object) -> Any:
        with status.ControlStatusCtx(status.Status.ENABLED):
            return convert(recursive=True, optional_features=None)(function)(*args, **kwargs)

    return call


@_tracing.wrap(
    "tensorflow.python.eager.def_function:Function.__call__",
    reason="A nested `tf.function` would keep an old trace, and replicas cannot meet inside one.",
    when="not sessions",
)
def _inline_nested_functions(
    call: Callable[..., Any], function: Any, *args: Any, **kwargs: Any
) -> Any:
    """Trace the user's nested ``tf.function`` as a part of the step.

    Its cached graph would hold the values, the replica and the draws of an earlier trace.
    """
    python = function.python_function
    replica, is_traced = (
        replica_context.current(),
        seeds.is_portable() or not tf.executing_eagerly(),
    )
    if not (replica and is_traced) or is_library(getattr(python, "__module__", None)):
        return call(function, *args, **kwargs)
    specs = itertools.chain(function.input_signature or (), itertools.repeat(None))
    args = tuple(map(_as_argument, args, specs))
    # A replica that runs alone updates the others' variables, which XLA cannot reach.
    for_others = not replica.has_peers and _has_several_devices()
    if getattr(function, "_jit_compile", None) and not (seeds.is_portable() or for_others):
        try:
            return call(tf.function(python, jit_compile=True), *args, **kwargs)
        except RuntimeError as error:
            if "merge_call" not in str(error):
                raise
        if replica.position == 0:
            logger.warning(
                "%s runs without XLA, because the replicas must meet inside it, as they do in "
                "apply_gradients. Put jit_compile=True on a function that only computes the "
                "gradients.",
                getattr(python, "__name__", "A function"),
            )
    return _converted(python)(*args, **kwargs)


def _has_several_devices() -> bool:
    return (
        tf.distribute.has_strategy()
        and len(tf.distribute.get_strategy().extended.worker_devices) > 1
    )


def _as_argument(value: object, spec: object) -> Any:
    """As ``tf.function`` hands it to the function."""
    if isinstance(spec, tf.TensorSpec) and isinstance(value, (int, float, str, list, np.ndarray)):
        return tf.convert_to_tensor(value, spec.dtype)
    return tf.convert_to_tensor(value) if isinstance(value, np.ndarray) else value
