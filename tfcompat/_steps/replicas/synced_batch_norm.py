"""``sync_batch_norm`` in ``run_replica``, where the rows are followed through that layer only."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable, Iterator

from tfcompat._common.notices import warn_once
from tfcompat._common.state import changes_lifted
from tfcompat._platform import replica_context
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.internals import mask_of
from tfcompat._platform.patching import Applied, Classes, Patches, Span
from tfcompat._platform.protocols import Layer, Strategy
from tfcompat._platform.tf import default_graph, is_tensor, nest, tf
from tfcompat._portable.draws import is_training
from tfcompat._steps.replicas.rows import batch_norm, follower
from tfcompat._steps.replicas.rows.layouts import Rows
from tfcompat._steps.replicas.rows.ledger import Ledger

#: It stands behind portable mode's patch, which replaces the layer's input.
_patches = Patches(Span.TRACE, order=-1)


def patches(strategy: Strategy) -> Iterator[Applied]:
    """Give the patches that follow the rows through the layers that are synchronised."""
    for group in (follower.patches, batch_norm.unfusing, _patches):
        yield group.applied(strategy=strategy)


@_patches.wrap(
    "tf.keras.layers.BatchNormalization.call",
    reason="In `run_replica`, `sync_batch_norm` has the rows followed through this layer.",
    classes=Classes.DEFINING_BASE,
)
def _batch_norm_of_all_rows(
    strategy: Strategy,
    call: Callable[..., Any],
    layer: Layer,
    inputs: Any,
    training: Any = None,
    **kwargs: Any,
) -> Any:
    replica = replica_context.current()
    wanted = batch_norm.is_synchronised(layer, strategy) and not batch_norm.syncs_itself(layer)
    if replica is None or not (wanted and is_tensor(inputs)) or is_training(training) is False:
        return call(layer, inputs, training, **kwargs)
    if default_graph() is not replica.graph or is_tensor(is_training(training)):
        warn_once(
            f"The batch norm layer {layer.name} runs in a branch or a loop of run_replica's step, "
            "where replicas cannot meet, so each uses its own rows. Call it outside of those."
        )
        return call(layer, inputs, training, **kwargs)
    rows = tf.shape(inputs)[0]
    with changes_lifted():
        (sizes,) = runtime.all_sum(
            [tf.one_hot(replica.index, replica.count) * tf.cast(rows, tf.float32)]
        )
    share = tf.cast(rows, tf.float32) / tf.reduce_sum(sizes)
    shared = dataclasses.replace(replica, rows=rows, sizes=tf.cast(sizes, tf.int32), share=share)
    unknown_rows = tf.compat.v1.placeholder_with_default(inputs, [None, *inputs.shape[1:]])
    replica.follower = follower.Follower(shared, Ledger())
    try:
        masks = nest.flatten([kwargs.get("mask"), mask_of(inputs)])
        for each in filter(is_tensor, [unknown_rows, *masks]):
            replica.follower.declare(each, Rows())
        with framework.assuming_rows(layer):
            result = replica.follower.as_layout(
                call(layer, unknown_rows, training, **kwargs), Rows()
            )
    finally:
        replica.follower = None
    result.set_shape(inputs.shape)
    return result
