"""Reach what input needs of TensorFlow's private parts: distributed datasets, and forking."""

from __future__ import annotations

import os
import re
from typing import Any, Callable, NamedTuple

from tfcompat._platform.patching import Applied, Patches, Span, lasting
from tfcompat._platform.protocols import Dataset, Strategy
from tfcompat._platform.tf import private

_forking = Patches(Span.LOADER)
_forked = Patches(Span.LOADER)


def while_forking() -> Applied:
    """Keep the copy that ``os.fork`` makes from closing what it has inherited."""
    return _forking.applied(parent=os.getpid())


@_forking.wrap(
    "tensorflow.python.client.session:BaseSession.__del__",
    "tensorflow.python.client.session:BaseSession._Callable.__del__",
    reason="The fork itself frees the sessions of other threads, and closing one would wait for "
    "ever.",
    when="sessions",
)
def _keep_inherited_sessions(parent: int, close: Callable[[object], None], session: object) -> None:
    if os.getpid() == parent:
        close(session)


def bar_running_ops(give_up: Callable[..., Any]) -> None:
    """From now on, call ``give_up`` in place of any op."""
    eager = private("eager.context")
    lasting([_forked.applied(give_up=give_up)])
    # The context stays referred to, since freeing it would wait for its threads as well.
    eager._context = type("Barred", (), {"__getattr__": give_up, "real": eager._context})()


@_forked.replace(
    "tensorflow.python.client.session:BaseSession.{__init__,run}",
    "tensorflow.python.client.session:BaseSession._make_callable_from_options",
    "tensorflow.python.client.session:BaseSession._Callable.__call__",
    reason="An op would wait for ever for threads that were not copied. The eager context is "
    "barred as well.",
)
def _bar_running_ops(give_up: Callable[[], object], *_: object, **__: object) -> None:
    give_up()


#: The readers whose files TensorFlow can share out among workers.
_READERS = re.compile("(TFRecord|TextLine|FixedLengthRecord|ArrayRecord)Dataset")


class Parts(NamedTuple):
    """What a distributed dataset is made of."""

    strategy: Strategy
    #: The Dataset of whole batches, if there is one and the release has kept it.
    whole: Dataset | None
    #: This process's Datasets of batches for one replica, each with its number of replicas.
    shards: list[tuple[Dataset, int]]


def is_distributed(x: object) -> bool:
    """Whether a strategy has made this, from a Dataset or from a function."""
    return any(cls.__name__.startswith("DistributedDataset") for cls in type(x).__mro__)


def parts_of(x: Any) -> Parts:
    """Take a distributed dataset apart. Up to 2.2, a function is called anew for each iterator."""
    datasets = getattr(x, "_cloned_datasets", None) or getattr(x, "_datasets", None)
    datasets = datasets or [x._dataset_fn(context) for context in _contexts(x)]
    devices = map(x._input_workers.compute_devices_for_worker, range(len(datasets)))
    shards = list(zip(datasets, map(len, devices)))
    return Parts(x._strategy, getattr(x, "_original_dataset", None), shards)


def _contexts(x: Any) -> list[Any]:
    """The earliest releases tell each worker that it is the only one."""
    extended = x._strategy.extended
    is_worker = hasattr(extended, "_make_input_context")
    return [extended._make_input_context()] if is_worker else x._input_contexts


def is_sharded_by_batch(dataset: Dataset) -> bool:
    """Whether each worker would read all of it, and then drop the others' rows."""
    policy = dataset.options().experimental_distribute.auto_shard_policy.name
    return policy == "DATA" or (policy == "AUTO" and not _reads_files(dataset))


def _reads_files(dataset: Dataset) -> bool:
    graphs = (each.function.graph for each in dataset._functions())
    names = [type(dataset).__name__, *(op.type for g in graphs for op in g.get_operations())]
    return any(map(_READERS.search, names)) or any(map(_reads_files, dataset._inputs()))
