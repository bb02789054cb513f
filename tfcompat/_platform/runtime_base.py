"""What a runtime adapter provides, with the spellings that most releases share."""

from __future__ import annotations

import abc
import contextlib
import enum
import re
import sys
from typing import Any, Callable, Iterator, NamedTuple, Sequence, Tuple

import numpy as np

from tfcompat._errors import DeviceError, UnsupportedError
from tfcompat._platform import collectives, replica_context
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Dataset, Layer, Metric, Model, Resolver, Strategy, Variable
from tfcompat._platform.tf import default_graph, flatten, has, nest, pack, private, tf

#: Takes and returns flat lists: of tensors when traced, and of values when run.
FlatFunction = Callable[[Sequence[Any]], Sequence[Any]]
#: Traced on a step's inputs: gives their parts for the replicas, each after the name of its device.
#: A loop that can send them ahead appends them to those inputs. Any other ignores it.
Prefetch = Callable[[Sequence[Any]], Sequence[Tuple[str, Any]]]


_tracing = Patches(Span.TRACE)
_BATCHING = ("BatchDataset", "PaddedBatchDataset", "ParallelBatchDataset")
_KEEPING_ELEMENTS = tuple(
    f"{kind}Dataset"
    for kind in ("Cache", "Options", "Prefetch", "Repeat", "Shuffle", "Skip", "Take")
)


class Feature(enum.Enum):
    """What a strategy may lack."""

    CUSTOM_STEPS = enum.auto()
    CHECKPOINTS = enum.auto()
    PORTABLE_MODE = enum.auto()


class ArraySpec(NamedTuple):
    """The dtype and shape of one input of a compiled function."""

    dtype: Any
    shape: tuple[int | None, ...]


class Reading(NamedTuple):
    """How a loop gets its batches from a Dataset's iterator."""

    element_spec: Any
    #: Traced on an element: gives the step's inputs, and whether the step can take them.
    read: Any
    #: What is known of those inputs before that test. Any further one is the number of the step.
    specs: Sequence[ArraySpec]
    #: The outputs of all steps are wanted, and not only the last one's.
    all: bool = False
    #: The next batch may be read while the step runs.
    overlaps: bool = False
    #: An error in the data must neither cut a step short, nor keep one before it from running.
    trains: bool = False
    #: The batches that the loop reports are ``Held``.
    holds: bool = False
    prefetch: Prefetch | None = None


class Run(NamedTuple):
    """What such a loop has done since it last reported."""

    steps: int
    #: The flat outputs of the steps that were wanted.
    outputs: list[list[Any]]
    #: In its last report, the inputs that it took from the iterator last, if it took any.
    last: Sequence[Any] = ()
    #: It stopped because the step cannot take those.
    refused: bool = False
    #: It stopped because the iterator has ended.
    ended: bool = False


class Looping(NamedTuple):
    """A step that runs on many batches in one call."""

    run: Callable[..., Any]
    #: Gives the step alone, which is quicker on one batch, unless its draws would then differ.
    single: Callable[[], FlatFunction | None] = lambda: None
    #: Tells whether each of its collective ops gets one shape, as they must within a call.
    exchanges_one_shape: Callable[[], bool] = lambda: False


class TensorView(np.ndarray):
    """An array in a tensor's own memory. A program that is fed one takes the tensor."""

    tensor: Any = None


class Rehearsal(NamedTuple):
    """A traced function, apart from the program's variables."""

    graph: Any
    #: The ops that give its results and make its updates.
    roots: list[Any]
    #: Runs it once, on copies.
    run: Callable[[], None]


class Runtime(abc.ABC):
    """Devices, strategies and compiled functions."""

    #: For ``doctor``: how this generation connects a TPU, mirrors variables and runs a step.
    tpu_description: str
    mirrored_description = "tf.distribute.MirroredStrategy"
    run_description: str
    #: The types of values that can be read without adding an op to a graph.
    concrete_types: tuple[type, ...]
    #: A trace that has made variables is discarded, and another follows.
    traces_twice = False

    def loops(self, strategy: Strategy) -> bool:
        """Whether the graph itself can run several steps in one call."""
        return True

    @abc.abstractmethod
    def check_mode(self) -> None:
        """Refuse an execution mode that is not this release's default."""

    @abc.abstractmethod
    def cpu_devices(self, count: int) -> list[str]:
        """Split the CPU into at least ``count`` devices, and name that many."""

    @abc.abstractmethod
    def set_threads(self, count: int) -> None:
        """Fix the size of both thread pools."""

    @abc.abstractmethod
    def set_seed(self, seed: int) -> None:
        """Set TensorFlow's global seed."""

    @abc.abstractmethod
    def prepare(self, strategy: Strategy) -> None:
        """Make ready for building under ``strategy``, also after ``clear_session()``."""

    @abc.abstractmethod
    def compile(self, function: FlatFunction, specs: Sequence[ArraySpec]) -> FlatFunction:
        """Trace ``function`` now; the result does not refer to it."""

    def trace_aside(self, function: Callable[[], Sequence[Any]]) -> object:
        """Inside a ``tf.function``: trace ``function`` into a graph that lives with the result."""

        def attempt() -> Sequence[Any]:  # A TPU's cluster takes this name, so it is no lambda.
            return function()

        return tf.function(attempt, autograph=False).get_concrete_function()

    @abc.abstractmethod
    def compile_stacked(
        self, function: FlatFunction, specs: Sequence[ArraySpec], prefetch: Prefetch | None
    ) -> Looping:
        """Likewise, for inputs with a leading axis of steps. It gives the last step's outputs."""

    @abc.abstractmethod
    def spec_for_loops(self, dataset: Dataset) -> Any:
        """The Dataset's ``element_spec``, if ``compile_reading`` can read its ``passes``."""

    @abc.abstractmethod
    def compile_reading(
        self, function: FlatFunction, specs: Sequence[ArraySpec], reading: Reading
    ) -> Looping:
        """Like ``compile``, with a loop that goes on with the batches of an iterator.

        It takes the iterator, the most steps to run and the inputs of the first, and yields a
        ``Run`` whenever it is back in Python.
        """

    def compile_gathering(self, specs: Sequence[ArraySpec], reading: Reading) -> Looping:
        """Like ``compile_reading``, without a step. Its one output is the batches, stacked."""
        raise NotImplementedError

    def dense_columns(self, elements: Iterator[Any], held: bool) -> Iterator[list[Any]]:
        """The rest of a pass whose elements hold dense tensors only, as flat lists of arrays.

        A runtime whose loops cross machines can leave the tensors where they are, as ``Held``.
        """
        return (self.arrays(flatten(element)[1]) for element in elements)

    @abc.abstractmethod
    def for_another_thread(self, function: FlatFunction) -> FlatFunction:
        """A compiled function that runs in any thread as it would in this one."""

    @abc.abstractmethod
    def arrays(self, values: Sequence[Any]) -> list[Any]:
        """Arrays and tensors as arrays, copied only where they must be. Do not write to them."""

    @abc.abstractmethod
    def evaluate(self, values: Sequence[Any]) -> list[Any]:
        """The NumPy values of tensors and variables."""

    @abc.abstractmethod
    def feedable(self, values: Sequence[Any]) -> list[Any]:
        """Arrays and tensors in a form that a compiled function takes."""

    def ragged(self, values: object, row_splits: object) -> Any:
        """Rows of different lengths, as a value that needs no session."""
        return tf.RaggedTensor.from_row_splits(values, row_splits)

    def sparse(self, indices: object, values: object, dense_shape: object) -> Any:
        """Values and their places, as a value that needs no session."""
        return tf.SparseTensor(indices, values, dense_shape)

    def ragged_tensor(self, values: Any, row_splits: Any, width: int | None = None) -> Any:
        """One in a graph, from parts that are known to be sound. All rows may have one width."""
        if width is None:
            return tf.RaggedTensor.from_row_splits(values, row_splits, validate=False)
        rows = tf.shape(row_splits, row_splits.dtype)[0] - 1
        width = tf.constant(width, row_splits.dtype)
        return tf.RaggedTensor.from_uniform_row_length(values, width, rows, validate=False)

    @abc.abstractmethod
    def passes(self, dataset: Dataset) -> Callable[[], Iterator[Any]]:
        """A function that starts a pass over the dataset's elements."""

    @abc.abstractmethod
    def local_passes(self, dataset: Dataset) -> Callable[[], Iterator[Any]] | None:
        """Like ``passes``, but in this process; ``None`` if ``passes`` reads it here anyway."""

    @abc.abstractmethod
    def autograph(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The user's function, able to branch and loop on tensors."""

    def xla(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """The step, compiled as a whole by XLA. Call it while a graph is traced."""

        def compiled(data: object) -> Any:
            structures = []

            def flat() -> list[Any]:
                structure, leaves = flatten(step(data))
                structures.append(structure)
                # A constant leads, so that there is a result to wait for.
                return [tf.constant(0), *map(tf.convert_to_tensor, leaves)]

            _, *leaves = self._cluster(flat)
            return pack(structures[0], leaves)

        return compiled

    def xla_between_exchanges(self) -> Applied:
        """Inside a ``with``, have XLA compile what each replica computes between two exchanges."""
        raise NotImplementedError

    def _cluster(self, function: Callable[[], list[Any]]) -> list[Any]:
        return list(tf.xla.experimental.compile(function))

    @abc.abstractmethod
    def rehearse(self, function: FlatFunction, arrays: Sequence[Any]) -> Rehearsal:
        """Trace ``function``, in which ``xla`` is used, for a run that changes no variable."""

    def without_trial_ops(self) -> Applied:
        """Keep a rehearsal from leaving its ops in the user's graph."""
        return contextlib.nullcontext()

    def device_scope_of(self, dataset: Dataset) -> Applied:
        """The device scope for ops on a dataset, which cannot move to another machine."""
        return contextlib.nullcontext()

    def element_shapes(self, dataset: Dataset) -> list[list[int | None] | None]:
        """The static shapes in a dataset's elements."""
        shapes = nest.flatten(outputs_of(dataset, "shapes"))
        return [None if shape.ndims is None else shape.as_list() for shape in shapes]

    def is_remote(self, dataset: Dataset) -> bool:
        """Whether a dataset lies on another machine."""
        return False

    def sees_steps(self, dataset: Dataset) -> bool:
        """Whether a dataset's elements may depend on what a step changes."""
        return True

    def makes_batches(self, dataset: Dataset) -> bool:
        """Whether its elements come from ``batch``, and so have rows, as many in each column."""
        while type(dataset).__name__.lstrip("_") in _KEEPING_ELEMENTS:
            (dataset,) = dataset._inputs()
        return type(dataset).__name__.lstrip("_") in _BATCHING

    def prefetches(self, dataset: Dataset) -> bool:
        """Whether a dataset ends in ``prefetch``, and so makes its elements ahead of their use."""
        while type(dataset).__name__ == "_OptionsDataset":
            (dataset,) = dataset._inputs()
        return type(dataset).__name__.lstrip("_") == "PrefetchDataset"

    def gpu_count(self) -> int:
        """Count the GPUs that ops can be placed on, without starting the runtime."""
        config = tf.config.experimental
        parts = map(config.get_virtual_device_configuration, config.get_visible_devices("GPU"))
        return sum(len(each) if each else 1 for each in parts)

    def gpu_names(self) -> list[str]:
        """The model of each of them."""
        devices = private("client.device_lib").list_local_devices() if self.gpu_count() else []
        described = [each.physical_device_desc for each in devices if each.device_type == "GPU"]
        return re.findall(r"name: ([^,]+)", ",".join(described))

    def mirrored(self, devices: list[str]) -> Any:
        """A strategy with a replica on each device."""
        on_cpu = "CPU" in devices[0]  # The default, NCCL, is for GPUs only.
        return tf.distribute.MirroredStrategy(devices, self._sum_by_copying() if on_cpu else None)

    def _sum_by_copying(self) -> Any:
        """The way to sum in which all values are copied to one device, and added there."""
        return tf.distribute.ReductionToOneDevice()

    def multi_worker(self) -> Any:
        """The strategy for the cluster in ``TF_CONFIG``."""
        home = tf.distribute if has.stable_multi_worker else tf.distribute.experimental
        try:
            return home.MultiWorkerMirroredStrategy()
        except RuntimeError as error:
            if "program startup" not in str(error):
                raise
            raise too_late("With TF_CONFIG set, strategy_scope()") from error

    def is_strategy(self, value: object) -> bool:
        """Whether this is a ``tf.distribute`` strategy."""
        return hasattr(value, "extended") and hasattr(value, "scope")

    def is_tpu(self, strategy: Strategy) -> bool:
        """Whether the replicas are TPU cores, which need shards of one fixed shape."""
        return any(cls.__name__.startswith("TPUStrategy") for cls in type(strategy).__mro__)

    @abc.abstractmethod
    def tpu_resolver_class(self) -> type:
        """TensorFlow's ``TPUClusterResolver``."""

    @abc.abstractmethod
    def start_tpu(self, resolver: Resolver) -> tuple[Any, Strategy]:
        """Connect to a TPU and initialise it. Returns its topology and its strategy."""

    def drives_tpu(self, strategy: Strategy) -> bool:
        """Tell whether a TPU computes under this strategy, with or without replicas of ours."""
        return self.is_tpu(strategy)

    def variable_strategy(self, strategy: Strategy) -> Strategy:
        """Give the strategy that makes the variables in this one's scope."""
        return strategy

    def obstacle(self, feature: Feature, strategy: Strategy) -> str | None:
        """Say why this release lacks a feature under this strategy, if it does."""
        return None

    def require(self, feature: Feature, strategy: Strategy) -> None:
        """Refuse a feature that this release lacks under this strategy."""
        obstacle = self.obstacle(feature, strategy)
        if obstacle:
            raise UnsupportedError(obstacle)

    def replica_number(self) -> Any:
        """The number of the replica that is being traced, also in a step that is not ours."""
        replica = tf.distribute.get_replica_context()
        return 0 if replica is None else replica.replica_id_in_sync_group

    def spans_workers(self, strategy: Strategy) -> bool:
        """Whether other processes run some of the replicas, in step with ours."""
        return getattr(getattr(strategy, "extended", None), "_num_workers", 1) > 1

    def replicas_here(self, strategy: Strategy) -> range:
        """The numbers of the replicas that this process runs."""
        if not self.spans_workers(strategy):
            return range(strategy.num_replicas_in_sync)
        extended = strategy.extended
        after_chief = extended._task_type == "worker" and "chief" in extended._cluster_spec.jobs
        worker, each = extended._task_id + after_chief, len(extended.worker_devices)
        return range(worker * each, (worker + 1) * each)

    def cluster_name(self, strategy: Strategy) -> str:
        """A text that is the same on all workers of the strategy's cluster."""
        return repr(sorted(strategy.extended._cluster_spec.as_dict().items()))

    @unconverted
    def all_sum(self, values: Sequence[Any]) -> list[Any]:
        """In a replica: each value, summed over the replicas.

        A collective op keeps its first shape for the whole call of a function, also in a loop.
        Values whose shapes can change are therefore copied to one device, if all are on one
        machine. The workers of a cluster run one step in each call.
        """

        def merge(strategy: Strategy, values: Sequence[Any]) -> Any:
            pairs = [(value, self._sum_destination(strategy, value)) for value in values]
            parts = (part for each in values for part in self.components(strategy, each))
            copies = can_copy and not all(map(collectives.has_one_shape, parts))
            with collectives.summing_with(strategy, self._sum_by_copying() if copies else None):
                sums = strategy.extended.batch_reduce_to(tf.distribute.ReduceOp.SUM, pairs)
            if copies or not collective:
                return sums, []
            return sums, [part for each in sums for part in self.components(strategy, each)]

        def summing(values: Sequence[Any]) -> Any:
            return replica_context.across_replicas(merge, list(values))

        strategy = tf.distribute.get_strategy()
        collective, tpu = collectives.are_used(strategy), self.is_tpu(strategy)
        can_copy = collective and not (tpu or self.spans_workers(strategy))
        return collectives.all_sum(values, summing, tpu) if collective else list(summing(values)[0])

    def _sum_destination(self, strategy: Strategy, value: object) -> Any:
        # A worker with one replica has plain values, and 2.4 refuses slices as a destination.
        is_slices = isinstance(value, tf.IndexedSlices)
        return value.values if is_slices and self.spans_workers(strategy) else value

    def default_strategy(self) -> Any:
        """The strategy that is in force outside all scopes."""
        # The module that defines the accessor has changed; it is always get_strategy's own.
        return sys.modules[tf.distribute.get_strategy.__module__]._get_default_strategy()

    def strategy_of(self, variable: Variable) -> Any:
        """The strategy that distributed this variable, if any."""
        return getattr(variable, "_distribute_strategy", None)

    def run(self, strategy: Strategy, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        """Call ``function`` on every replica."""
        return getattr(strategy, has.run_method)(function, args=args)

    def per_replica(self, strategy: Strategy, values: Sequence[Any]) -> Any:
        """A distributed value that gives each replica one of ``values``."""
        module = private("distribute.values")
        if has.device_maps:
            return module.PerReplica(strategy.extended._device_map, values, logical_device=0)
        return module.PerReplica(values)

    def components(self, strategy: Strategy, value: object) -> tuple[Any, ...]:
        """Each replica's part of a distributed value."""
        if self.is_tpu(strategy) and self.is_distributed(value):
            return tuple(value.values)  # Up to 2.1 the strategy puts task 10 before task 2.
        return tuple(strategy.experimental_local_results(value))

    def first_copy(self, variable: Variable) -> Any:
        """The first replica's copy of a variable, if it has several."""
        variable = getattr(variable, "_variable", variable)  # Mixed precision wraps it.
        if not self.is_distributed(variable):
            return variable
        return self.components(self.strategy_of(variable), variable)[0]

    def plain_variable(self, value: object) -> Variable:
        """A variable that is not distributed, whatever strategy is in force, and is not trained."""
        return private("ops.resource_variable_ops").ResourceVariable(value, trainable=False)

    def vector_variable(self, dtype: object) -> Variable:
        """Such a variable for a vector of any length, on TensorFlow 2."""
        make = private("ops.resource_variable_ops").ResourceVariable
        return make([], trainable=False, dtype=dtype, shape=[None])

    def is_alive(self, variable: Variable) -> bool:
        """Whether ``clear_session()`` has left the variable usable."""
        return True

    def track_variable(self, layer: Layer, variable: Variable, name: str) -> None:
        """Have a variable that is none of the layer's weights initialised and exported with it."""
        layer._track_trackable(variable, name)

    def metric_result(self, metric: Metric) -> Any:
        """The metric's result, for ``evaluate``."""
        return metric.result()

    def is_distributed(self, value: object) -> bool:
        """Whether this holds a value for each replica."""
        return isinstance(value, private("distribute.values").DistributedValues)

    def is_mirrored(self, value: object) -> bool:
        """Whether this is a distributed value that is the same on all replicas."""
        if getattr(value, "_policy", None) and self.is_distributed(value):  # A TPU's variable.
            return bool(value._is_mirrored())
        return isinstance(value, private("distribute.values").Mirrored)

    def as_mirrored(self, value: object) -> Any:
        """Declare that a per-replica value is the same on all replicas."""
        if not self.is_distributed(value):
            return value
        mirrored = object.__new__(private("distribute.values").Mirrored)
        vars(mirrored).update(vars(value))
        return mirrored

    def inside_function(self) -> bool:
        """Whether a ``tf.function`` is being traced."""
        return bool(default_graph().building_function)

    def in_plain_graph(self) -> bool:
        """Whether ops go into a ``tf.Graph`` that cannot use a ``plain_variable``."""
        return False

    @abc.abstractmethod
    def enclosing_loops(self) -> list[Any]:
        """The loops whose bodies are being traced."""

    def runs_eagerly(self, strategy: Strategy, model: Model | None = None) -> bool:
        """Whether the user has asked to run all steps, or this model's, as plain Python.

        It is an error if the strategy cannot do that.
        """
        return False

    def compiling_functions(self) -> Applied:
        """Lift a request to run all functions eagerly, inside a ``with``."""
        return contextlib.nullcontext()

    def scope_patches(self, strategy: Strategy) -> Iterator[Applied]:
        """Patches for the inside of a replicated ``strategy_scope``."""
        yield from ()

    def trace_patches(self) -> Iterator[Applied]:
        """Patches for the time that a step is traced."""
        yield _tracing.applied(self)

    @_tracing.wrap(
        "tensorflow.python.framework.random_seed:get_seed",
        reason="A layer with a seed of its own would draw the same mask on every replica.",
    )
    def _seed_per_replica(self, get_seed: Callable[..., Any], op_seed: object) -> Any:
        # Workers count their ops alike, so there layers without a seed need an offset too.
        replica = replica_context.current()
        if replica is None or not isinstance(replica.index, int):  # A TPU's cores ignore seeds.
            return get_seed(op_seed)
        offset = 1_000_003 * replica.index
        if isinstance(op_seed, int):
            return get_seed(op_seed + offset)
        first, second = get_seed(op_seed)
        among_workers = self.spans_workers(tf.distribute.get_strategy())
        return first, second + offset if among_workers and second is not None else second


def outputs_of(dataset: Dataset, what: str) -> Any:
    """The ``classes``, ``types`` or ``shapes`` of a dataset's elements. 1.13 has attributes."""
    get = getattr(tf.compat.v1.data, f"get_output_{what}", None)
    return get(dataset) if get else getattr(dataset, f"output_{what}")


def too_late(call: str) -> DeviceError:
    """The error for a setting that TensorFlow reads only at its start."""
    return DeviceError(
        f"{call} comes too late: TensorFlow's runtime has already started, and its devices and "
        "threads are fixed. Move this call to the top of the script, before any tensor, dataset, "
        "model or optimizer is made (in a notebook, restart the kernel first)."
    )
