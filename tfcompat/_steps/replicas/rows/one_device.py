"""Make ``tf.distribute`` answer a step as it would on one device."""

from __future__ import annotations

import functools
from typing import Any, Callable

from tfcompat._platform import graphs, replica_context
from tfcompat._platform.generations import runtime
from tfcompat._platform.patching import Classes, Patches, Span, Target
from tfcompat._platform.protocols import Strategy, Tensor, Variable
from tfcompat._platform.replica_context import merging
from tfcompat._platform.tf import is_tensor, is_variable, nest, tf
from tfcompat._steps.replicas.reductions import Original, Pairs, Reductions, as_on_one_device
from tfcompat._steps.replicas.rows.follower import Follower, active
from tfcompat._steps.replicas.rows.layouts import WHOLE, Rows, Spread

patches = Patches(Span.TRACE, order=1)
_in_branch = Patches(Span.TRACE)


class Split(Reductions):
    """The reductions of ``Sharding.SPLIT``. Each replica has whole values, so none are left."""

    def has_summed_gradients(self) -> bool:
        return False

    def reduce(
        self, original: Original, op: object, value: object, *args: object, **kw: object
    ) -> Any:
        # Only a variable, such as a metric's, has parts to reduce.
        if merging.get() and not (is_variable(value) and replica_context.current() is None):
            return _mirrored(value)
        return original(op, value, *args, **kw)

    def reduce_all(
        self, original: Original, op: object, pairs: Pairs, *args: object, **kw: object
    ) -> Any:
        if merging.get() and not any(is_variable(value) for value, _ in pairs):
            return [runtime.as_mirrored(value) for value, _ in pairs]
        return original(op, pairs, *args, **kw)

    def assign(
        self, method: str, original: Original, variable: Variable, *args: object, **kw: object
    ) -> Any:
        follower = active()
        if follower is None:
            with merging.set_to(False):  # A tally's new value is divided by the true count.
                return original(variable, *args, **kw)
        follower.note_variables([variable])
        own = _own_copy(self.strategy, follower, variable)
        if own is variable or not runtime.is_mirrored(variable):
            return original(variable, *args, **kw)
        return getattr(own, method)(*args, **kw)

    def merge(self, merge_call: Original, function: Original, args: Any, kwargs: Any) -> Any:
        follower = active()
        if follower is None:
            return merge_call(function, args, kwargs)
        if not follower.at_top and graphs.control_flow_context() is None:
            # TensorFlow refuses a merge in a branch or a loop, and none is needed there.
            with _in_branch.applied(strategy=self.strategy, follower=follower):
                return as_on_one_device(function)(self.strategy, *args, **(kwargs or {}))

        def merge(*args: object, **kwargs: object) -> Any:
            args, kwargs = _mapped(_mirrored, (args, kwargs))
            return function(*args, **kwargs)

        args, kwargs = _mapped(functools.partial(_whole, follower), (tuple(args), kwargs or {}))
        return merge_call(as_on_one_device(merge), args, kwargs)


def _mirrored(value: object) -> Any:
    return value if is_variable(value) else runtime.as_mirrored(value)


@patches.wrap(
    "tf.distribute.ReplicaContext.all_reduce",
    reason="A step that was written for replicas sees one, which has the whole batch.",
    when="keras_knows_strategies",
)
@patches.wrap(
    "tf.distribute.ReplicaContext.all_gather",
    reason="The same, for gathering.",
    when="all_gather",
    classes=Classes.LIBRARY_SUBCLASSES,
)
def _nothing_to_reduce(target: Target, call: Original, *args: object, **kwargs: object) -> Any:
    if active() is None:
        return call(*args, **kwargs)
    position = 2 if target.name == "all_reduce" else 1
    return nest.map_structure(tf.identity, args[position] if args[position:] else kwargs["value"])


@_in_branch.replace(
    "<strategy.extended>.update",
    reason="In a branch or a loop, each replica's optimizer updates its own copy of a variable.",
    on=lambda strategy: [strategy.extended],
)
def _update_own_copy(
    strategy: Strategy,
    follower: Follower,
    var: Variable,
    fn: Original,
    args: Any = (),
    kwargs: Any = None,
    group: bool = True,
) -> Any:
    result = fn(_own_copy(strategy, follower, var), *args, **(kwargs or {}))
    return result if group else [result]


@patches.wrap(
    "tf.distribute.ReplicaContext.replica_id_in_sync_group",
    reason="The one replica that such a step sees has the number 0.",
)
def _first_replica_id(get: Callable[..., Any], context: object) -> Any:
    # TensorFlow still reads the true number, to pick this replica's copies of the variables.
    number, follower = get(context), active()
    if follower and is_tensor(number) and not tf.executing_eagerly():
        follower.declare(number, Spread.ZERO)
    return number


@patches.wrap(
    "<the class of a graph's tensors>.set_shape",
    reason="A fixed batch size is not the size of a replica's part.",
    on=lambda: [graphs.tensor_class()],
)
def _unknown_number_of_rows(set_shape: Callable[..., None], tensor: Tensor, shape: object) -> None:
    follower = active()
    layout = follower and follower.layout_of(tensor)
    if isinstance(layout, Rows) and tf.TensorShape(shape).ndims:
        sizes = tf.TensorShape(shape).as_list()
        shape = [None if axis == layout.axis else size for axis, size in enumerate(sizes)]
    set_shape(tensor, shape)


def _whole(follower: Follower, value: Any) -> Any:
    if isinstance(value, tf.IndexedSlices):
        parts = (value.values, value.indices, value.dense_shape)
        return tf.IndexedSlices(*(_whole(follower, each) for each in parts))
    follower.digests.count([value])
    return follower.as_layout(value, WHOLE) if is_tensor(value) else value


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    # Only through plain containers, which is also as far as a merge call looks.
    if type(value) in (list, tuple):
        return type(value)(_mapped(function, each) for each in value)
    if type(value) is dict:
        return {key: _mapped(function, each) for key, each in value.items()}
    return function(value)


def _own_copy(strategy: Strategy, follower: Follower, variable: Variable) -> Any:
    if runtime.is_tpu(strategy) or not runtime.is_distributed(variable):
        return variable
    return runtime.components(strategy, variable)[follower.replica.position]
