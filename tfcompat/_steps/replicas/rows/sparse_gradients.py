"""Put the replicas' sparse gradients together, slice for slice as one device would have them.

Clipping and some optimizers work on each slice by itself, so the same dense sum is not enough.
The slices of a lookup by rows are joined. A lookup without rows, such as that of a position
embedding, has the same indices on all replicas, and each replica has a part of every slice.
"""

from __future__ import annotations

from typing import Any, Sequence

from tfcompat._platform import graphs, replica_context
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import is_tensor, tf
from tfcompat._steps.replicas import slices
from tfcompat._steps.replicas.rows.follower import Follower
from tfcompat._steps.replicas.rows.layouts import WHOLE, Unknown, is_whole


def taken_apart(follower: Follower, gradient: Any) -> list[Any]:
    """What the replicas exchange of a gradient: the slices to join, and the values to add up."""
    lookups = slices.lookups(gradient.indices)
    if any(_may_hide_lookup_without_rows(follower, each) for each in lookups):
        follower.give_up("an embedding that it also looks up without rows, in a branch or a loop")
    return [
        part.values if _lacks_rows(follower, lookup) else part
        for part, lookup in zip(slices.by_lookup(gradient), lookups)
    ]


def put_together(follower: Follower, gradient: Any, totals: Sequence[Any]) -> Any:
    """The whole gradient, from the replica's own and the sums of what ``taken_apart`` gave."""
    with follower.looking(away=True):
        parts = [
            tf.IndexedSlices(total, tf.reshape(lookup, [-1]), gradient.dense_shape)
            if is_tensor(total)
            else total
            for total, lookup in zip(totals, slices.lookups(gradient.indices))
        ]
        whole = slices.joined(parts)
        (values,) = graphs.linked([whole.values], [gradient.values], _refuse_second_order)
    for part in filter(is_tensor, (values, whole.indices, whole.dense_shape)):
        follower.declare(part, WHOLE)
    return tf.IndexedSlices(values, whole.indices, whole.dense_shape)


def _lacks_rows(follower: Follower, indices: Tensor) -> bool:
    # Early releases write a dense gradient as the slices of a range, to add it to sparse ones.
    layout = follower.layout_of(indices)
    return is_whole(layout) or (isinstance(layout, Unknown) and indices.op.type == "Range")


def _may_hide_lookup_without_rows(follower: Follower, indices: Tensor) -> bool:
    """Whether the backward pass has computed these indices from both kinds of lookup."""
    seen, todo = set(), [indices]
    while todo:
        tensor = todo.pop()
        if id(tensor) in seen or not isinstance(follower.layout_of(tensor), Unknown):
            continue
        seen.add(id(tensor))
        op = tensor.op
        if graphs.holds_graph(op) or op.type in ("Exit", "Merge"):
            if follower.ledger.has_nested_lookup_without_rows:
                return True
        elif op.type == "ConcatV2" and any(
            _lacks_rows(follower, x) for x in slices.lookups(tensor)
        ):
            return True
        else:
            todo += [each for each in op.inputs if not each.dtype.is_floating]
    return False


def _refuse_second_order(gradients: Sequence[Any]) -> list[Any]:
    replica = replica_context.current()
    assert replica is not None
    replica.follower.give_up("a gradient of an embedding's gradient")
    return [None]
