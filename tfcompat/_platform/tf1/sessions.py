"""The runtime of TensorFlow 1.x."""

from __future__ import annotations

import functools
import importlib
import itertools
import weakref
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from tfcompat._common.state import Part, PerThread, state
from tfcompat._errors import UnsupportedError
from tfcompat._platform import seeds, tpu_hosts
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Dataset, Layer, Metric, Resolver, Strategy, Variable
from tfcompat._platform.runtime_base import (
    ArraySpec,
    FlatFunction,
    Looping,
    Prefetch,
    Reading,
    Rehearsal,
    Runtime,
    too_late,
)
from tfcompat._platform.tf import default_graph, has, is_tensor, private, tf
from tfcompat._platform.tf1 import datasets, layers, ordering, rehearsal, source, tape
from tfcompat._platform.tf1.callables import GraphCall

backend = private("keras.backend")
#: Whether the step that is being traced has turned out to need AutoGraph.
_needs_autograph = PerThread(False)
#: Whether XLA's cluster is to be marked later, in a copy of the graph.
_in_scope = Patches(Span.SCOPE)
_rehearsing = PerThread(False)


class _SessionSettings(Part):
    outlives_reset = True  # The thread pools and the server belong to the process.

    def __init__(self) -> None:
        self.cpus = 1
        self.threads = 0
        self.server: Any = None


class _MetricResults(Part):
    def __init__(self) -> None:
        self.tensors: weakref.WeakKeyDictionary[Metric, Any] = weakref.WeakKeyDictionary()


class SessionRuntime(Runtime):
    """Steps are parts of the default graph, run in Keras's session."""

    tpu_description = "contrib's initialize_tpu_system and TPUStrategy"
    run_description = "a graph, built once and run in Keras's session"
    concrete_types = (np.ndarray,)

    @property
    def _settings(self) -> _SessionSettings:
        return state.of(_SessionSettings)

    def loops(self, strategy: Strategy) -> bool:
        # Only on a TPU, where each call crosses the network.
        return self.is_tpu(strategy)

    def check_mode(self) -> None:
        outside = private("framework.ops").executing_eagerly_outside_functions  # It is slow.
        if outside() if self.inside_function() else tf.executing_eagerly():
            raise UnsupportedError(
                "On TensorFlow 1, tfcompat needs graph execution. Remove the call to "
                "enable_eager_execution(); run_replica returns plain values without it."
            )

    def cpu_devices(self, count: int) -> list[str]:
        session = _existing_session()
        if session is not None and count > max(self._settings.cpus, _cpus_of(session)):
            raise too_late(f'strategy_scope("cpu", replicas={count})')
        self._settings.cpus = max(self._settings.cpus, count)
        return [f"/device:CPU:{index}" for index in range(count)]

    def set_threads(self, count: int) -> None:
        if _existing_session() is not None and count != self._settings.threads:
            raise too_late(f"set_deterministic(threads={count})")
        self._settings.threads = count
        # The pools belong to the process, so sessions that Keras opens later use them too.
        tf.compat.v1.Session(graph=tf.Graph(), config=self._config()).close()

    def set_seed(self, seed: int) -> None:
        tf.compat.v1.set_random_seed(seed)
        # An op's seed is its position in the graph, and clear_session() starts one with this op.
        backend.learning_phase()

    def prepare(self, strategy: Strategy) -> None:
        seed = seeds.current()
        if seed is not None and default_graph().seed is None:
            self.set_seed(seed)
        if strategy is self.default_strategy():
            return
        session, target = _existing_session(), self._target(strategy)
        if target:
            if session is None or tf.compat.as_str(session.sess_str) != target:
                self._open(strategy.update_config_proto(self._config()), target)
            return
        devices = strategy.extended.worker_devices
        self._settings.cpus = max(
            self._settings.cpus, sum("CPU" in device.upper() for device in devices)
        )
        if session is None or _cpus_of(session) < self._settings.cpus:
            self._open(self._config())

    def _target(self, strategy: Strategy) -> str:
        """The server that runs the strategy's graphs, unless this process does so directly."""
        extended = getattr(strategy, "extended", strategy)
        if self.spans_workers(strategy):
            self._settings.server = self._settings.server or tf.compat.v1.train.Server(
                extended._cluster_spec,
                extended._task_type,
                extended._task_id,
                config=strategy.update_config_proto(self._config()),
            )
            return tf.compat.as_str(self._settings.server.target)
        return tpu_hosts.master_of(strategy)

    def _config(self) -> Any:
        """Ours, on top of the options of the user's session or of ``tf.config``."""
        config, session = tf.compat.v1.ConfigProto(), _existing_session()
        if session is not None and session._config is not None and not session.sess_str:
            config.CopyFrom(session._config)
        elif has.config_api:
            config.CopyFrom(private("eager.context").context().config)
        config.allow_soft_placement = True
        config.device_count["CPU"] = self._settings.cpus
        if self._settings.threads:
            config.intra_op_parallelism_threads = self._settings.threads
            config.inter_op_parallelism_threads = self._settings.threads
        return config

    def _open(self, config: object, target: str = "") -> None:
        """Give Keras a new session, with the values that its variables have now."""
        old, new = _existing_session(), tf.compat.v1.Session(target, config=config)
        if old is not None and new.graph.get_operations():
            known = {*backend._get_variables(new.graph), *tf.compat.v1.global_variables()}
            plain = [variable for variable in known if not self.is_distributed(variable)]
            # The old session may lack the devices of the others, unless Keras has used them.
            for variable in known.difference(plain):
                if getattr(variable, "_keras_initialized", False):
                    plain += self.components(self.strategy_of(variable), variable)
            ready = old.run([tf.compat.v1.is_variable_initialized(variable) for variable in plain])
            variables = list(itertools.compress(plain, ready))
            values = zip((v.initializer.inputs[1] for v in variables), old.run(variables))
            new.run([variable.initializer for variable in variables], dict(values))
        backend.set_session(new)

    def compile(self, function: FlatFunction, specs: Sequence[ArraySpec]) -> FlatFunction:
        inputs = [tf.compat.v1.placeholder(dtype, shape) for dtype, shape in specs]
        return GraphCall(inputs, *self._ready(ordering.in_program_order, function, inputs))

    def compile_stacked(
        self, function: FlatFunction, specs: Sequence[ArraySpec], prefetch: Prefetch | None
    ) -> Looping:
        inputs = [tf.compat.v1.placeholder(dtype, [None, *shape]) for dtype, shape in specs]
        return Looping(GraphCall(inputs, *self._ready(_looped, function, inputs)))

    def spec_for_loops(self, dataset: Dataset) -> Any:
        session = _existing_session()
        return None if session is not None and session.sess_str else datasets.element_spec(dataset)

    def compile_reading(
        self, function: FlatFunction, specs: Sequence[ArraySpec], reading: Reading
    ) -> Looping:
        batch = datasets.HeldBatch(reading, specs)
        step = self._ready(ordering.in_program_order, function, batch.inputs)
        single = GraphCall(batch.inputs, *step)  # A session's calls share their random kernels.
        return Looping(batch.loop(*step).run, lambda: single)

    def _ready(self, build: Callable[..., Any], function: FlatFunction, inputs: list[Any]) -> Any:
        outputs_and_effects = self._built(build, function, inputs)
        _initialise_variables()
        return outputs_and_effects

    def _built(self, build: Callable[..., Any], function: FlatFunction, inputs: list[Any]) -> Any:
        try:
            return build(function, inputs)
        except TypeError as error:
            # AutoGraph is young here, so it only gets steps that cannot do without it.
            if "tf.Tensor" not in str(error) and "Tensor objects" not in str(error):
                raise
            with _needs_autograph.set_to(True):
                return build(function, inputs)

    def run(self, strategy: Strategy, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        function = ordering.ordered(function) if self.is_tpu(strategy) else function
        return super().run(strategy, function, args)

    def _cluster(self, function: Callable[[], list[Any]]) -> list[Any]:
        if _rehearsing.get():
            return rehearsal.as_if_compiled(ordering.ordered(function))
        compile = importlib.import_module("tensorflow.contrib.compiler.xla").compile
        return list(compile(ordering.ordered(function)))

    def without_trial_ops(self) -> Applied:
        return rehearsal.new_ops_discarded()

    def rehearse(self, function: FlatFunction, arrays: Sequence[Any]) -> Rehearsal:
        with _rehearsing.set_to(True):
            inputs = [tf.compat.v1.placeholder(tf.as_dtype(a.dtype), a.shape) for a in arrays]
            outputs, effects = self._built(ordering.in_program_order, function, inputs)
        roots = [*(output.op for output in outputs), *effects]
        run = functools.partial(rehearsal.run, roots, dict(zip(inputs, arrays)))
        return Rehearsal(default_graph(), roots, run)

    def evaluate(self, values: Sequence[Any]) -> list[Any]:
        return list(backend.get_session().run(list(values)))

    def feedable(self, values: Sequence[Any]) -> list[Any]:
        tensors = [value for value in values if is_tensor(value)]
        results = iter(self.evaluate(tensors) if tensors else ())
        return [next(results) if is_tensor(value) else value for value in values]

    def arrays(self, values: Sequence[Any]) -> list[Any]:
        return self.feedable(values)

    def for_another_thread(self, function: FlatFunction) -> FlatFunction:
        session = _existing_session()

        def call(values: Sequence[Any]) -> Sequence[Any]:
            with session.graph.as_default(), session.as_default():
                return function(values)

        return call

    def sparse(self, indices: object, values: object, dense_shape: object) -> Any:
        return tf.compat.v1.SparseTensorValue(indices, values, dense_shape)

    def ragged_tensor(self, values: object, row_splits: object, width: int | None = None) -> Any:
        return tf.RaggedTensor.from_row_splits(values, row_splits)

    def ragged(self, values: object, row_splits: object) -> Any:
        return tf.ragged.RaggedTensorValue(values, row_splits)

    def passes(self, dataset: Dataset) -> Callable[[], Iterator[Any]]:
        return datasets.passes(dataset, backend.get_session)

    def local_passes(self, dataset: Dataset) -> Callable[[], Iterator[Any]] | None:
        session = _existing_session()
        if session is None or not session.sess_str:
            return None
        config = tf.compat.v1.ConfigProto(graph_options={"place_pruned_graph": True})
        get_session = functools.lru_cache()(lambda: tf.compat.v1.Session(config=config))
        return datasets.passes(dataset, get_session)

    def autograph(self, function: Callable[..., Any]) -> Callable[..., Any]:
        function = getattr(function, "python_function", function)
        return self._converted(function) if _needs_autograph.get() else function

    def _converted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        convert = private("autograph.impl.api").convert
        return convert(recursive=True, optional_features=None)(function)

    def enclosing_loops(self) -> list[Any]:
        contexts = ordering.contexts_from(default_graph()._control_flow_context)
        return [context for context in contexts[:-1] if context.IsWhileContext()]

    def tpu_resolver_class(self) -> type:
        return tf.contrib.cluster_resolver.TPUClusterResolver

    def start_tpu(self, resolver: Resolver) -> tuple[Any, Strategy]:
        topology = tf.contrib.distribute.initialize_tpu_system(resolver)
        return topology, tf.contrib.distribute.TPUStrategy(resolver)

    def plain_variable(self, value: object) -> Variable:
        variable = super().plain_variable(value)
        backend.track_variable(variable)
        return variable

    def is_alive(self, variable: Variable) -> bool:
        return variable.graph is default_graph()

    def track_variable(self, layer: Layer, variable: Variable, name: str) -> None:
        backend.track_variable(variable)

    def metric_result(self, metric: Metric) -> Any:
        """Each call of ``result`` adds ops to the graph, so it is made once."""
        tensors = state.of(_MetricResults).tensors
        if metric not in tensors:
            tensors[metric] = metric.result()
        return tensors[metric]

    def scope_patches(self, strategy: Strategy) -> Iterator[Applied]:
        yield _in_scope.applied()

    def trace_patches(self) -> Iterator[Applied]:
        yield from super().trace_patches()
        for part in (source, tape, layers):
            yield part.patches.applied()


def _looped(function: FlatFunction, stacked: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Run a step over the leading axis of its inputs.

    Its outputs are not known before the loop is begun, so they travel serialised.
    """
    dtypes: list[Any] = []

    def body(index: Any, _: object) -> list[Any]:
        outputs, effects = ordering.in_program_order(function, [each[index] for each in stacked])
        dtypes.extend(output.dtype for output in outputs)
        with tf.control_dependencies(effects):
            return [index + 1, tf.stack(["", *map(tf.io.serialize_tensor, outputs)])]

    done, last = tf.while_loop(
        lambda index, _: index < tf.shape(stacked[0])[0],
        body,
        [tf.constant(0), tf.constant([""])],
        shape_invariants=[tf.TensorShape([]), tf.TensorShape([None])],
        parallel_iterations=1,
        back_prop=False,
    )
    return [tf.io.parse_tensor(last[at], dtype) for at, dtype in enumerate(dtypes, 1)], [done.op]


def _existing_session() -> Any:
    """Keras's session for the default graph, without opening one."""
    session = tf.compat.v1.get_default_session() or getattr(backend._SESSION, "session", None)
    if session is None or session.graph is not default_graph():
        return None
    return session


def _cpus_of(session: Any) -> int:
    return sum(device.device_type == "CPU" for device in session.list_devices())


def _initialise_variables() -> None:
    # Keras initialises only the variables that it made; a step may use any.
    for variable in tf.compat.v1.global_variables() + tf.compat.v1.local_variables():
        backend.track_variable(variable)
    backend.get_session()


@_in_scope.replace(
    "tensorflow.python.keras.backend:configure_and_create_distributed_session",
    reason="`compile` would open a new session, which loses the value of every variable.",
    when="sessions and keras_knows_strategies",
)
def _keep_the_session(strategy: Strategy) -> None:
    pass
