"""Give ``tf.distribute``'s sums and assignments their meaning under each ``Sharding``.

These are the only patches on reductions. They hand each call to the class of the sharding.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from typing import Any, Callable, Iterable, List, Tuple

from tfcompat._platform import replica_context
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.generations import runtime
from tfcompat._platform.patching import Classes, Patches, Span, Target
from tfcompat._platform.protocols import Strategy, Tensor, Variable
from tfcompat._platform.replica_context import Replica, merging
from tfcompat._platform.tf import default_graph, is_variable, tf
from tfcompat._steps.replicas.gradients import scaled

Original = Callable[..., Any]
#: Values, each with the place where its sum is wanted.
Pairs = List[Tuple[Any, Any]]
patches = Patches(Span.TRACE, on=lambda self: [self.strategy.extended], order=1)


class Reductions:
    """Those of ``Sharding.PER_REPLICA``, which are TensorFlow's own, and the base of the others."""

    def __init__(self, strategy: Strategy, replicas: list[Replica]) -> None:
        """``replicas`` grows as each one's trace begins."""
        self.strategy, self.replicas = strategy, replicas

    def reduce(
        self, original: Original, op: object, value: object, *args: object, **kw: object
    ) -> Any:
        """Reduce one value."""
        return original(op, value, *args, **kw)

    def reduce_all(
        self, original: Original, op: object, pairs: Pairs, *args: object, **kw: object
    ) -> Any:
        """Reduce several values."""
        return original(op, pairs, *args, **kw)

    def assign(
        self, method: str, original: Original, variable: Variable, *args: object, **kw: object
    ) -> Any:
        """Call ``assign``, ``assign_add`` or ``assign_sub`` of a distributed variable."""
        return original(variable, *args, **kw)

    def merge(self, merge_call: Original, function: Original, args: object, kwargs: object) -> Any:
        """Wait for all replicas, and then call the function once."""
        return merge_call(function, args, kwargs)

    def has_summed_gradients(self) -> bool:
        """Tell whether an optimizer is at work on gradients that we have summed for it."""
        return self.replicas[0].applying

    @patches.wrap(
        "<strategy.extended>.reduce_to",
        reason="A value that several replicas hold for the same rows must count once.",
    )
    def _reduce_to(
        self, original: Original, reduce_op: object, value: object, *args: object, **kw: object
    ) -> Any:
        return self.reduce(original, reduce_op, value, *args, **kw)

    @patches.wrap(
        "<strategy.extended>.batch_reduce_to",
        reason="The same, for many values. An optimizer would also sum gradients that we have "
        "summed.",
    )
    def _batch_reduce_to(
        self,
        original: Original,
        reduce_op: object,
        value_destination_pairs: Iterable[Any],
        *args: object,
        **kw: object,
    ) -> Any:
        pairs = list(value_destination_pairs)
        if self.has_summed_gradients():
            return [runtime.as_mirrored(value) for value, _ in pairs]
        return self.reduce_all(original, reduce_op, pairs, *args, **kw)

    @patches.wrap(
        "tensorflow.python.distribute.values:DistributedVariable.{assign,assign_add,assign_sub}",
        reason="An update must reach every copy of a variable, and count once in a metric.",
        classes=Classes.ALL_SUBCLASSES,
    )
    def _assign_once(self, target: Target, *args: Any, **kwargs: Any) -> Any:
        return self.assign(target.name, *args, **kwargs)

    @patches.wrap(
        "tf.distribute.ReplicaContext.merge_call",
        reason="A merge must get whole values, and a loss scale in it must see one replica.",
    )
    def _merge_whole_values(
        self,
        original: Original,
        context: object,
        merge_fn: Original,
        args: object = (),
        kwargs: object = None,
    ) -> Any:
        return self.merge(functools.partial(original, context), merge_fn, args, kwargs)

    @patches.replace(
        "<strategy.extended>._use_merge_call",
        reason="Without a merge call, a sum across replicas would bypass the patches on the "
        "strategy.",
        when="optional_merge_call",
        only=lambda self: not isinstance(self, FirstOnly),
    )
    def _force_merge_call(self) -> bool:
        return True

    @patches.replace(
        "<strategy.extended>._reduce",
        reason="A strategy's own reduce would pass by the patches that count each value once.",
        when="not reduce_calls_reduce_to",
        only=lambda self: self.strategy.num_replicas_in_sync > 1,
    )
    def _reduce_through_reduce_to(self, reduce_op: object, value: object) -> Any:
        reduced = self.strategy.extended.reduce_to(reduce_op, value, "/device:CPU:0")
        return runtime.components(self.strategy, reduced)[0]


class FirstOnly(Reductions):
    """The step runs as on one device, and its updates are written to every copy of a variable.

    An empty shard would put NaN into batch norm, and a padded one would count in the metrics.
    """

    def has_summed_gradients(self) -> bool:
        return False

    def reduce(
        self, original: Original, op: object, value: object, *args: object, **kw: object
    ) -> Any:
        # Only values that exist on every replica, such as a metric's state, have parts.
        return original(op, value, *args, **kw) if runtime.is_distributed(value) else value

    def reduce_all(
        self, original: Original, op: object, pairs: Pairs, *args: object, **kw: object
    ) -> Any:
        return [value for value, _ in pairs]

    def assign(
        self, method: str, original: Original, variable: Variable, *args: object, **kw: object
    ) -> Any:
        if _is_tally(variable) or replica_context.current() is None:
            return original(variable, *args, **kw)
        kw.pop("name", None)  # It may be exact, and so fit one op only.
        results = []
        with default_graph().colocate_with(None, ignore_existing=True):
            for copy in runtime.components(self.strategy, variable):
                with tf.device(copy.device):
                    results.append(getattr(copy, method)(*args, **kw))
        return results[0]


class Repeated(Reductions):
    """All replicas but the first add zeros to sums and to metrics."""

    def reduce(
        self, original: Original, op: object, value: object, *args: object, **kw: object
    ) -> Any:
        if is_variable(value):  # A metric's state holds a true part on each replica.
            return original(op, value, *args, **kw)
        strategy, parts = self.strategy, []
        devices = [None] if runtime.is_tpu(strategy) else strategy.extended.worker_devices
        values = itertools.cycle(runtime.components(strategy, value))
        for replica, part, device in zip(self.replicas, values, devices):
            with tf.device(device) if device else contextlib.nullcontext():
                parts.append(_if_first(replica, part))
        value = runtime.per_replica(strategy, parts) if parts[1:] else parts[0]
        return original(tf.distribute.ReduceOp.SUM, value, *args, **kw)

    def reduce_all(
        self, original: Original, op: object, pairs: Pairs, *args: object, **kw: object
    ) -> Any:
        return [self.strategy.extended.reduce_to(op, *pair) for pair in pairs]

    def assign(
        self, method: str, original: Original, variable: Variable, *args: object, **kw: object
    ) -> Any:
        replica = replica_context.current()
        if replica is None or not _is_tally(variable):
            with merging.set_to(False):  # A tally's new value is divided by the true count.
                return original(variable, *args, **kw)
        value, *rest = args or [kw.pop("value" if "value" in kw else "delta")]
        before = tf.convert_to_tensor(variable) if method == "assign" else None
        value = _if_first(replica, tf.convert_to_tensor(value, variable.dtype), before)
        return original(variable, value, *rest, **kw)

    def merge(self, merge_call: Original, function: Original, args: object, kwargs: object) -> Any:
        return merge_call(as_on_one_device(function), args, kwargs)


def as_on_one_device(function: Original) -> Original:
    """Wrap the function of a merge, so that it sees one replica."""

    @unconverted
    def merge(*args: object, **kwargs: object) -> Any:
        with merging.set_to(True):
            return function(*args, **kwargs)

    return merge


def _is_tally(variable: Variable) -> bool:
    """Tell whether each replica adds to a part of its own, as in a metric of Keras 2."""
    return variable.aggregation.name == "SUM" and not runtime.is_mirrored(variable)


def _if_first(replica: Replica, value: Tensor, otherwise: Tensor | None = None) -> Any:
    first = tf.cast(tf.equal(replica.index, 0), value.dtype)
    return scaled(value, first) if otherwise is None else value * first + otherwise * (1 - first)
