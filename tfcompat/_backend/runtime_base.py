"""What a runtime adapter provides, with the spellings that most releases share."""

from __future__ import annotations

import abc
import contextlib
import sys
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from tfcompat._backend import replica_context
from tfcompat._backend.patching import Hook, wrap
from tfcompat._backend.tf import default_graph, flatten, has, nest, pack, private, tf
from tfcompat._backend.tf2.source import parseable, unannotated
from tfcompat._errors import DeviceError

#: Takes and returns flat lists: of tensors when traced, and of values when run.
FlatFunction = Callable[[Sequence[Any]], Sequence[Any]]


class Spec(NamedTuple):
    """The dtype and shape of one input of a compiled function."""

    dtype: Any
    shape: tuple[int | None, ...]


class Rehearsal(NamedTuple):
    """A traced function, apart from the program's variables."""

    graph: Any
    #: The ops that give its results and make its updates.
    roots: list[Any]
    #: Runs it once, on copies.
    run: Callable[[], None]


class Runtime(abc.ABC):
    """Devices, strategies and compiled functions."""

    def loops(self, strategy: Any) -> bool:
        """Whether ``compile`` can run several steps in one call."""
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
    def prepare(self, strategy: Any) -> None:
        """Make ready for building under ``strategy``, also after ``clear_session()``."""

    @abc.abstractmethod
    def compile(
        self, function: FlatFunction, specs: Sequence[Spec], *, loop: bool = False
    ) -> FlatFunction:
        """Trace ``function`` now; the result does not refer to it.

        With ``loop``, the result takes inputs with a leading axis of steps, runs them in order
        and returns the last step's outputs.
        """

    @abc.abstractmethod
    def evaluate(self, values: Sequence[Any]) -> list[Any]:
        """The NumPy values of tensors and variables."""

    @abc.abstractmethod
    def feedable(self, values: Sequence[Any]) -> list[Any]:
        """Arrays and tensors in a form that a compiled function takes."""

    @abc.abstractmethod
    def passes(self, dataset: Any) -> Callable[[], Iterator[Any]]:
        """A function that starts a pass over the dataset's elements."""

    @abc.abstractmethod
    def local_passes(self, dataset: Any) -> Callable[[], Iterator[Any]] | None:
        """Like ``passes``, but in this process; ``None`` if ``passes`` reads it here anyway."""

    @abc.abstractmethod
    def autograph(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The user's function, able to branch and loop on tensors."""

    def xla(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """The step, compiled as a whole by XLA. Call it while a graph is traced."""

        def compiled(data: Any) -> Any:
            structures = []

            def flat() -> list[Any]:
                structure, leaves = flatten(step(data))
                structures.append(structure)
                # A constant leads, so that there is a result to wait for.
                return [tf.constant(0), *map(tf.convert_to_tensor, leaves)]

            _, *leaves = self._cluster(flat)
            return pack(structures[0], leaves)

        return compiled

    def _cluster(self, function: Callable[[], list[Any]]) -> list[Any]:
        return list(tf.xla.experimental.compile(function))

    @abc.abstractmethod
    def rehearse(self, function: FlatFunction, arrays: Sequence[Any]) -> Rehearsal:
        """Trace ``function``, in which ``xla`` is used, for a run that changes no variable."""

    def trial_hooks(self) -> Iterator[Hook]:
        """Hooks under which a rehearsal leaves no marks."""
        yield from ()

    def beside(self, dataset: Any) -> Hook:
        """The device scope for ops on a dataset, which cannot move to another machine."""
        return contextlib.nullcontext()

    def element_shapes(self, dataset: Any) -> list[list[int | None] | None]:
        """The static shapes in a dataset's elements."""
        shapes = getattr(dataset, "output_shapes", None)
        if shapes is None:
            shapes = tf.compat.v1.data.get_output_shapes(dataset)
        return [None if shape.ndims is None else shape.as_list() for shape in nest.flatten(shapes)]

    def gpu_count(self) -> int:
        """Count GPUs without starting the runtime."""
        return len(tf.config.experimental.list_physical_devices("GPU"))

    def mirrored(self, devices: list[str]) -> Any:
        """A strategy with a replica on each device."""
        on_cpu = "CPU" in devices[0]  # The default, NCCL, is for GPUs only.
        ops = tf.distribute.ReductionToOneDevice() if on_cpu else None
        return tf.distribute.MirroredStrategy(devices, cross_device_ops=ops)

    def multi_worker(self) -> Any:
        """The strategy for the cluster in ``TF_CONFIG``."""
        home = tf.distribute if has.stable_multi_worker else tf.distribute.experimental
        try:
            return home.MultiWorkerMirroredStrategy()
        except RuntimeError as error:
            if "program startup" not in str(error):
                raise
            raise too_late("With TF_CONFIG set, strategy_scope()") from error

    def is_strategy(self, value: Any) -> bool:
        """Whether this is a ``tf.distribute`` strategy."""
        return hasattr(value, "extended") and hasattr(value, "scope")

    def is_tpu(self, strategy: Any) -> bool:
        """Whether the replicas are TPU cores, which need shards of one fixed shape."""
        return any(cls.__name__.startswith("TPUStrategy") for cls in type(strategy).__mro__)

    def replica_number(self) -> Any:
        """The number of the replica that is being traced, also in a step that is not ours."""
        replica = tf.distribute.get_replica_context()
        return 0 if replica is None else replica.replica_id_in_sync_group

    def spans_workers(self, strategy: Any) -> bool:
        """Whether other processes run some of the replicas, in step with ours."""
        return getattr(getattr(strategy, "extended", None), "_num_workers", 1) > 1

    def replicas_here(self, strategy: Any) -> range:
        """The numbers of the replicas that this process runs."""
        if not self.spans_workers(strategy):
            return range(strategy.num_replicas_in_sync)
        extended = strategy.extended
        after_chief = extended._task_type == "worker" and "chief" in extended._cluster_spec.jobs
        worker, each = extended._task_id + after_chief, len(extended.worker_devices)
        return range(worker * each, (worker + 1) * each)

    def default_strategy(self) -> Any:
        """The strategy that is in force outside all scopes."""
        # The module that defines the accessor has changed; it is always get_strategy's own.
        return sys.modules[tf.distribute.get_strategy.__module__]._get_default_strategy()

    def strategy_of(self, variable: Any) -> Any:
        """The strategy that distributed this variable, if any."""
        return getattr(variable, "_distribute_strategy", None)

    def run(self, strategy: Any, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        """Call ``function`` on every replica."""
        return getattr(strategy, has.run_method)(function, args=args)

    def per_replica(self, strategy: Any, values: Sequence[Any]) -> Any:
        """A distributed value that gives each replica one of ``values``."""
        module = private("distribute.values")
        if has.device_maps:
            return module.PerReplica(strategy.extended._device_map, values, logical_device=0)
        return module.PerReplica(values)

    def components(self, strategy: Any, value: Any) -> tuple[Any, ...]:
        """Each replica's part of a distributed value."""
        if self.is_tpu(strategy) and self.is_distributed(value):
            return tuple(value.values)  # Up to 2.1 the strategy puts task 10 before task 2.
        return tuple(strategy.experimental_local_results(value))

    def first_copy(self, variable: Any) -> Any:
        """The first replica's copy of a variable, if it has several."""
        variable = getattr(variable, "_variable", variable)  # Mixed precision wraps it.
        if not self.is_distributed(variable):
            return variable
        return self.components(self.strategy_of(variable), variable)[0]

    def is_distributed(self, value: Any) -> bool:
        """Whether this holds a value for each replica."""
        return isinstance(value, private("distribute.values").DistributedValues)

    def is_mirrored(self, value: Any) -> bool:
        """Whether this is a distributed value that is the same on all replicas."""
        if getattr(value, "_policy", None) and self.is_distributed(value):  # A TPU's variable.
            return bool(value._is_mirrored())
        return isinstance(value, private("distribute.values").Mirrored)

    def as_mirrored(self, value: Any) -> Any:
        """Declare that a per-replica value is the same on all replicas."""
        if not self.is_distributed(value):
            return value
        mirrored = object.__new__(private("distribute.values").Mirrored)
        vars(mirrored).update(vars(value))
        return mirrored

    def inside_function(self) -> bool:
        """Whether a ``tf.function`` is being traced."""
        return bool(default_graph().building_function)

    @abc.abstractmethod
    def enclosing_loops(self) -> list[Any]:
        """The loops whose bodies are being traced."""

    def runs_eagerly(self, model: Any) -> bool:
        """Whether the user has asked to run the model's steps as plain Python."""
        return False

    def scope_hooks(self) -> Iterator[Hook]:
        """Hooks for the inside of a replicated ``strategy_scope``."""
        yield from ()

    def trace_hooks(self) -> Iterator[Hook]:
        """Hooks for the time that a step is traced."""
        yield wrap(private("framework.random_seed"), "get_seed", _seed_per_replica)
        if not has.autograph_parses_all:
            yield self.source_hook()

    def source_hook(self) -> Hook:
        """The hook on the function with which AutoGraph reads source code."""
        reader = unannotated if has.sessions else parseable
        return wrap(private("autograph.pyct.inspect_utils"), "getimmediatesource", reader)


def too_late(call: str) -> DeviceError:
    """The error for a setting that TensorFlow reads only at its start."""
    return DeviceError(
        f"{call} comes too late: TensorFlow's runtime has already started, and its devices and "
        "threads are fixed. Move this call to the top of the script, before any tensor, dataset, "
        "model or optimizer is made (in a notebook, restart the kernel first)."
    )


def _seed_per_replica(get_seed: Callable[..., Any], op_seed: Any) -> Any:
    """A layer with a seed of its own would draw the same mask on every replica.

    So would any layer on every worker, since they all count their ops alike.
    """
    replica = replica_context.current()
    if replica is None or not isinstance(replica.index, int):  # A TPU's cores ignore seeds.
        return get_seed(op_seed)
    offset = 1_000_003 * replica.index
    if isinstance(op_seed, int):
        return get_seed(op_seed + offset)
    first, second = get_seed(op_seed)
    workers = getattr(tf.distribute.get_strategy().extended, "_num_workers", 1)
    return first, second + offset if workers > 1 and second is not None else second
