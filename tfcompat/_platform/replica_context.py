"""What patches and helpers know about the replica whose step is being traced."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
from typing import Any, Callable, ContextManager

from tfcompat._common.state import PerThread
from tfcompat._errors import InputError
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.protocols import Strategy
from tfcompat._platform.tf import tf


class Sharding(enum.Enum):
    """Which rows of a batch each replica runs, and so what a sum across replicas means."""

    #: There is one device, and nothing to sum.
    NONE = enum.auto()
    #: The first replica takes all rows, and writes its updates to the copies of the others.
    FIRST_ONLY = enum.auto()
    #: Every core or worker takes all rows, since none can stay idle. Only the first one counts.
    REPEATED = enum.auto()
    #: Each takes some rows of a step for one device, and we exchange whatever couples them.
    SPLIT = enum.auto()
    #: Each takes some rows of a step that is written for replicas, and sums are TensorFlow's own.
    PER_REPLICA = enum.auto()


@dataclasses.dataclass
class Replica:
    """One replica's part in the step."""

    #: Its number among all replicas. A tensor on a TPU, whose cores share one trace.
    index: Any
    #: The number of replicas that share the batch's rows.
    count: int
    #: This replica's fraction of the batch's rows, if the step has a batch.
    share: Any
    #: The step is written for one device. Otherwise it is for replicas, and gradients are summed.
    as_one_device: bool
    #: The graph of the step itself, as opposed to that of a branch or loop within it.
    graph: Any
    sharding: Sharding
    #: Its number of rows, if it shares a batch with others.
    rows: Any = None
    #: The graph knows that number to be one, so that its rows look like an axis that is broadcast.
    has_one_row: bool = False
    #: The number of rows of each replica, as a vector.
    sizes: Any = None
    #: Its number among the replicas of this process.
    position: int = 0
    #: If the step is written for one device and is split: what follows its rows.
    follower: Any = None
    #: If there are several replicas: what is noted of its losses.
    notes: Any = None
    #: After ``set_deterministic``: what portable layers, and random ops under XLA, draw from.
    draws: Any = None
    #: Inside an optimizer's ``apply_gradients``.
    applying: bool = False
    #: The step has had an optimizer scale its loss.
    scales_loss: bool = False
    #: The optimizer whose scale we have applied to the step's gradients, and taken off again.
    scaled_for: Any = None
    #: What ``add_loss`` received: ``(layer, tensor)`` on 1.x, and ``(layer, list)`` on Keras 3.
    losses: list[tuple[Any, Any]] = dataclasses.field(default_factory=list)
    #: The metrics that the step has updated.
    metrics: list[Any] = dataclasses.field(default_factory=list)

    @property
    def has_peers(self) -> bool:
        """Whether other replicas run the step as well."""
        return self.sharding not in (Sharding.NONE, Sharding.FIRST_ONLY)


_current: PerThread[Replica | None] = PerThread(None)
#: Inside a step's ``merge_call`` in which reductions answer as on one device.
merging = PerThread(False)


def current() -> Replica | None:
    """The replica being traced; ``None`` outside our steps and in ``merge_call``."""
    replica = _current.get()
    if replica is None or tf.distribute.get_replica_context() is None:
        return None
    return replica


def entered(replica: Replica) -> ContextManager[None]:
    """Make ``replica`` the current one of this thread."""
    return _current.set_to(replica)


def across_replicas(merge: Callable[..., Any], *args: object) -> Any:
    """Wait for all replicas, then call ``merge(strategy, *args)`` once."""
    return tf.distribute.get_replica_context().merge_call(unconverted(merge), args=args)


def outside_replicas(create: Callable[[], None]) -> None:
    """Create variables from within a step: once, outside its graph, and under its strategy."""

    def merge(strategy: Strategy) -> None:
        distributed = tf.distribute.has_strategy() and not tf.distribute.get_replica_context()
        with tf.init_scope(), strategy.scope() if distributed else contextlib.nullcontext():
            create()

    across_replicas(merge)


def refuse_nesting(name: str) -> None:
    """Refuse a call that makes sense only outside a step."""
    if current() is not None:
        raise InputError(f"{name} was called inside a step. Call it from the loop around the step.")
