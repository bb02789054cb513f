"""Make ``tf.distribute`` answer a step as it would on one device."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator

from tfcompat._platform import graphs, replica_context
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.generations import runtime
from tfcompat._platform.patching import Applied, RowsPatch, all_of, wrap, wrap_each
from tfcompat._platform.protocols import Strategy, Tensor, Variable
from tfcompat._platform.replica_context import merging
from tfcompat._platform.tf import is_tensor, is_variable, nest, tf
from tfcompat._steps.replicas.rows.follower import Follower, active
from tfcompat._steps.replicas.rows.layouts import WHOLE, Rows, Spread


def patches(strategy: Strategy) -> Iterator[Applied]:
    """Patches on the replica context, on the strategy and on its variables."""
    yield wrap(RowsPatch.MERGE_WHOLE_VALUES, functools.partial(_merge_call, strategy))
    yield wrap(RowsPatch.NOTHING_TO_REDUCE, lambda call, *a, **kw: _itself(call, 2, *a, **kw))
    yield wrap(RowsPatch.NOTHING_TO_GATHER, lambda call, *a, **kw: _itself(call, 1, *a, **kw))
    yield wrap(RowsPatch.FIRST_REPLICA_ID, _replica_id)
    yield wrap(RowsPatch.UNKNOWN_NUMBER_OF_ROWS, _set_shape, on=[graphs.tensor_class()])
    reducers: dict[str, Callable[..., Any]] = {
        "reduce_to": _reduce_to,
        "batch_reduce_to": _batch_reduce_to,
    }
    yield wrap_each(
        RowsPatch.SKIP_REDUCING_WHOLE, lambda each: reducers[each.name], on=[strategy.extended]
    )
    yield wrap_each(
        RowsPatch.ASSIGN_OWN_COPY, lambda each: functools.partial(_assign, strategy, each.name)
    )


def _itself(call: Callable[..., Any], position: int, *args: Any, **kwargs: Any) -> Any:
    if active() is None:
        return call(*args, **kwargs)
    return nest.map_structure(tf.identity, args[position] if args[position:] else kwargs["value"])


def _replica_id(get: Callable[..., Any], context: object) -> Any:
    """TensorFlow still reads the true number, to pick this replica's copies of the variables."""
    number, follower = get(context), active()
    if follower and is_tensor(number) and not tf.executing_eagerly():
        follower.declare(number, Spread.ZERO)
    return number


def _set_shape(set_shape: Callable[..., None], tensor: Tensor, shape: Any) -> None:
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


def _merge_call(
    strategy: Strategy,
    merge_call: Callable[..., Any],
    context: object,
    merge_fn: Callable[..., Any],
    args: Any = (),
    kwargs: Any = None,
) -> Any:
    follower = active()
    if follower is None:
        return merge_call(context, merge_fn, args, kwargs)
    if not follower.at_top and graphs.control_flow_context() is None:
        with merging.set_to(True), all_of(_own_copies(strategy, follower)):
            return merge_fn(strategy, *args, **(kwargs or {}))

    @unconverted
    def merge(*args: Any, **kwargs: Any) -> Any:
        def mirrored(value: object) -> Any:
            return value if is_variable(value) else runtime.as_mirrored(value)

        args, kwargs = _mapped(mirrored, (args, kwargs))
        with merging.set_to(True):
            return merge_fn(*args, **kwargs)

    args, kwargs = _mapped(functools.partial(_whole, follower), (tuple(args), kwargs or {}))
    return merge_call(context, merge, args, kwargs)


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Only through plain containers, which is also as far as a merge call looks."""
    if type(value) in (list, tuple):
        return type(value)(_mapped(function, each) for each in value)
    if type(value) is dict:
        return {key: _mapped(function, each) for key, each in value.items()}
    return function(value)


def _own_copies(strategy: Strategy, follower: Follower) -> Iterator[Applied]:
    """In a branch or a loop, where replicas cannot meet, each updates its own variables."""

    def update(
        _: object,
        var: Any,
        fn: Callable[..., Any],
        args: Any = (),
        kwargs: Any = None,
        group: bool = True,
    ) -> Any:
        result = fn(_own_copy(strategy, follower, var), *args, **(kwargs or {}))
        return result if group else [result]

    yield wrap(RowsPatch.UPDATE_OWN_COPY, update, on=[strategy.extended])


def _own_copy(strategy: Strategy, follower: Follower, variable: Any) -> Any:
    if runtime.is_tpu(strategy) or not runtime.is_distributed(variable):
        return variable
    return runtime.components(strategy, variable)[follower.replica.position]


def _reduce_to(
    reduce_to: Callable[..., Any], reduce_op: object, value: Any, *a: Any, **kw: Any
) -> Any:
    """Only a variable, such as a metric's, has parts to reduce."""
    if merging.get() and not (is_variable(value) and replica_context.current() is None):
        return runtime.as_mirrored(value) if not is_variable(value) else value
    return reduce_to(reduce_op, value, *a, **kw)


def _batch_reduce_to(
    reduce: Callable[..., Any], reduce_op: object, value_destination_pairs: Any, *a: Any, **kw: Any
) -> Any:
    pairs = list(value_destination_pairs)
    if merging.get() and not any(is_variable(value) for value, _ in pairs):
        return [runtime.as_mirrored(value) for value, _ in pairs]
    return reduce(reduce_op, pairs, *a, **kw)


def _assign(
    strategy: Strategy,
    method: str,
    assign: Callable[..., Any],
    variable: Variable,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """All replicas assign the same whole value, so no aggregation is left to do."""
    follower = active()
    if follower is None:
        with merging.set_to(False):  # A tally's new value is divided by the true count.
            return assign(variable, *args, **kwargs)
    follower.note_variables([variable])
    own = _own_copy(strategy, follower, variable)
    if own is variable or not runtime.is_mirrored(variable):
        return assign(variable, *args, **kwargs)
    return getattr(own, method)(*args, **kwargs)
