"""Give every way of taking a gradient the result that one device would get.

All replicas together compute one function, whose conversions have their true gradients. So it is
enough to start the backward pass with the right weights, and to add up what reaches whole tensors.
"""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, Sequence

from tfcompat._platform import graphs, replica_context
from tfcompat._platform.generations import runtime
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Tape, Tensor
from tfcompat._platform.tf import default_graph, dense, is_tensor, is_variable, nest, tf
from tfcompat._steps.replicas.rows import sparse_gradients
from tfcompat._steps.replicas.rows.exchange import summed
from tfcompat._steps.replicas.rows.follower import Follower, active
from tfcompat._steps.replicas.rows.layouts import (
    COUNT,
    FIRST,
    MEAN,
    SUM,
    WHOLE,
    Layout,
    Rows,
    is_whole,
)

patches = Patches(Span.TRACE, order=1)


@patches.wrap(
    "tf.GradientTape.{_push_tape,_pop_tape,watch}",
    reason="An exchange can be used again only by a tape that has recorded it.",
)
def _note_what_tapes_see(call: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    follower = active()
    if follower:
        follower.forget_conversions()
    return call(*args, **kwargs)


@patches.wrap(
    "tf.autodiff.ForwardAccumulator.__enter__",
    reason="Exchanges have no forward derivative, so such a step runs whole.",
    when="forward_mode",
)
def _no_split_forward_mode(enter: Callable[..., Any], accumulator: object) -> Any:
    follower = active()
    if follower:
        follower.give_up("a ForwardAccumulator")
    return enter(accumulator)


@patches.wrap(
    "tf.GradientTape.gradient",
    reason="A step that is written for one device must get the gradient of the whole batch.",
)
def _whole_batch_gradient(
    gradient: Callable[..., Any],
    tape: Tape,
    target: object,
    sources: object,
    output_gradients: object = None,
    *args: object,
    **kwargs: object,
) -> Any:
    follower, flat = _for_gradient(target), nest.flatten(sources)
    if follower is None:
        return gradient(tape, target, sources, output_gradients, *args, **kwargs)

    def take(targets: list[Any], seeds: list[Any]) -> Any:
        return gradient(tape, targets, flat, seeds, *args, **kwargs)

    return nest.pack_sequence_as(
        sources, _of_whole_batch(follower, take, target, flat, output_gradients)
    )


@patches.wrap(
    "tensorflow.python.ops.gradients_util:_GradientsHelper",
    reason="So must a step that calls `tf.gradients`.",
    when="keras_knows_strategies",
)
@patches.wrap(
    "tensorflow.python.ops.gradients_impl:_GradientsHelper",
    reason="The same, where 1.13 has it.",
    when="not keras_knows_strategies",
)
def _whole_batch_gradients(
    gradients: Callable[..., Any],
    ys: object,
    xs: object,
    grad_ys: object = None,
    *args: object,
    **kwargs: object,
) -> Any:
    follower = _for_gradient(ys)
    if follower is None:
        return gradients(ys, xs, grad_ys, *args, **kwargs)

    def take(targets: list[Any], seeds: list[Any]) -> Any:
        return gradients(targets, xs, seeds, *args, **kwargs)

    return _of_whole_batch(follower, take, ys, nest.flatten(xs), grad_ys)


def _for_gradient(target: object) -> Follower | None:
    """A gradient that is taken within a branch or a loop is a part of it like any other op."""
    follower = active()
    if follower is None or follower.at_top:
        return follower
    if any(getattr(each, "graph", None) is follower.replica.graph for each in nest.flatten(target)):
        follower.give_up("a gradient that is taken inside a branch or a loop")
    return None


def _held_as(follower: Follower, value: object) -> Layout:
    layout = follower.layout_of(value)
    return (
        (layout.uncut or layout)
        if isinstance(layout, Rows)
        else WHOLE
        if is_whole(layout)
        else layout
    )


def _of_whole_batch(
    follower: Follower,
    take: Callable[[list[Any], list[Any]], Sequence[Any]],
    target: object,
    sources: list[Any],
    given: object,
) -> list[Any]:
    targets = nest.flatten(target)
    seeds = [None] * len(targets) if given is None else nest.flatten(given)
    if not all(is_tensor(each) or is_variable(each) for each in (*targets, *sources)):
        if any(hasattr(each, "values") and not is_variable(each) for each in (*targets, *sources)):
            follower.give_up("a gradient of a sparse or ragged tensor")
        with follower.looking(away=True):
            return list(take(targets, seeds))
    seeds = [_seed(follower, *each) for each in zip(targets, seeds)]
    layouts = [_held_as(follower, each) for each in sources]
    follower.digests.count(targets)
    with follower.looking(away=True):
        own = take(targets, seeds)
        own = dense(own) if runtime.is_tpu(tf.distribute.get_strategy()) else own
        parts = [_to_exchange(follower, *each) for each in zip(own, layouts)]
        sums = iter(summed([part for each in parts for part in each]))
    totals = [[next(sums) for _ in each] for each in parts]
    return [_result(follower, *each) for each in zip(own, totals, layouts)]


def _to_exchange(follower: Follower, own: object, source: Layout) -> list[Any]:
    if own is None or source not in (WHOLE, FIRST):
        return []
    is_sparse = isinstance(own, tf.IndexedSlices)
    return sparse_gradients.taken_apart(follower, own) if is_sparse else [own]


def _seed(follower: Follower, target: Any, seed: object) -> Any:
    """The weight with which this replica's tensor counts in the gradient."""
    layout = _held_as(follower, target)
    if seed is not None:
        seed = follower.as_layout(
            tf.convert_to_tensor(seed), layout if isinstance(layout, Rows) else WHOLE
        )
    counts_in_full = isinstance(layout, Rows) or layout in (SUM, COUNT)
    if not (counts_in_full or layout in (WHOLE, MEAN, FIRST)):
        follower.as_layout(target, WHOLE)  # Gives the step up, and names the cause.
    with follower.looking(away=True):
        seed = tf.ones_like(target) if seed is None else seed
        if counts_in_full:
            return seed
        exchange = follower.exchange
        return exchange.if_first(seed) if layout is FIRST else exchange.times_share(seed)


def _result(follower: Follower, own: object, totals: list[Any], source: Layout) -> Any:
    if own is None:
        return None
    if totals and isinstance(own, tf.IndexedSlices):
        return sparse_gradients.put_together(follower, own, totals)
    if totals:
        follower.declare(totals[0], WHOLE)
        return totals[0]
    with follower.looking(away=True):
        own = tf.identity(tf.convert_to_tensor(own))
        own = own / tf.cast(follower.replica.share, own.dtype) if source is MEAN else own
    follower.declare(own, WHOLE if source in (SUM, COUNT, MEAN) else source)
    return own


@patches.wrap(
    "tf.GradientTape.jacobian", reason="A Jacobian is taken in a loop, where replicas cannot meet."
)
@patches.wrap("tf.GradientTape.batch_jacobian", reason="So is the Jacobian of each row.")
def _jacobian_by_rows(
    jacobian: Callable[..., Any],
    tape: Tape,
    target: Tensor,
    *args: object,
    **kwargs: object,
) -> Any:
    # It is taken in a loop, so it stays split only where no exchange lies on its way.
    follower = active()
    if follower is None or not follower.at_top:
        return jacobian(tape, target, *args, **kwargs)
    sources = args[0] if args else kwargs.get("source", kwargs.get("sources"))
    layout = _held_as(follower, target)
    paired = jacobian.__name__ == "batch_jacobian"
    wanted = layout if paired else WHOLE
    fits = all(_held_as(follower, each) == wanted for each in nest.flatten(sources))
    by_first_axis = not isinstance(layout, Rows) or layout.axis == 0
    if not fits or graphs.has_link_behind(target) or (paired and not by_first_axis):
        follower.give_up("a Jacobian across the rows of the batch")
    with follower.looking(away=True), graphs.unlinked():
        result = jacobian(tape, target, *args, **kwargs)
    for each in filter(is_tensor, nest.flatten(result)):
        follower.declare(each, layout)
    return result


@patches.wrap(
    "tensorflow.python.ops.custom_gradient:_graph_mode_decorator",
    reason="A custom gradient may couple rows, as when it clips by a norm.",
)
def _follow_custom_gradient(
    decorate: Callable[..., Any], function: Any, *args: object, **kwargs: object
) -> Any:
    # The user's backward function may couple rows too, so it is followed like the forward one.
    follower = active()
    if follower is None or not follower.at_top:
        if follower and not is_library(getattr(function, "__module__", None)):
            follower.give_up("a custom gradient inside a branch or a loop")
        return decorate(function, *args, **kwargs)

    @functools.wraps(function)
    def forward(*inputs: Any) -> Any:
        result, backward = function(*inputs)
        result = nest.map_structure(follower.settled, result)
        duals = [
            [_dual(follower, each) for each in nest.flatten(side)] for side in (inputs, result)
        ]
        return result, _followed_backward(backward, *duals)

    return decorate(forward, *nest.map_structure(follower.settled, args), **kwargs)


def _dual(follower: Follower, value: object) -> Layout:
    layout = follower.layout_of(value)
    return layout if isinstance(layout, Rows) else SUM


def _followed_backward(
    backward: Callable[..., Any], inputs: list[Layout], outputs: list[Layout]
) -> Callable[..., Any]:
    def call(*upstream: object, **variables: object) -> Any:
        replica = replica_context.current()
        if replica is None or default_graph() is not replica.graph:
            return backward(*upstream, **variables)
        follower: Follower = replica.follower
        given = [
            each if each is None else tf.identity(tf.convert_to_tensor(each)) for each in upstream
        ]
        for each, layout in zip(given, outputs):
            if each is not None:
                follower.declare(each, layout)
        with follower.looking(away=False):
            result = backward(*given, **variables)
            flat = nest.flatten(result)
            wanted = [*inputs, *[SUM] * len(flat)]
            flat = [
                g if g is None else follower.as_layout(tf.convert_to_tensor(g), w)
                for g, w in zip(flat, wanted)
            ]
        return nest.pack_sequence_as(result, flat)

    # TensorFlow tells from the signature whether the function takes the variables.
    signature = inspect.getfullargspec(backward)
    takes_variables = signature.varkw or "variables" in (*signature.args, *signature.kwonlyargs)
    return call if takes_variables else lambda *upstream: call(*upstream)
