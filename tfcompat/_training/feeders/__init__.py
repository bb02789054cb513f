"""The ways to feed a model's step, each a class. The results do not depend on the way."""

from __future__ import annotations

from tfcompat._common.mode import Mode
from tfcompat._input import composites
from tfcompat._input.base import Source
from tfcompat._input.shares import Shared
from tfcompat._input.stream import Stream
from tfcompat._platform import tpu_hosts
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import has
from tfcompat._steps import events
from tfcompat._training.feeders.cluster import (
    ClusterFeeder,
    ClusterIteratorFeeder,
    ClusterShareFeeder,
    ClusterStackingFeeder,
)
from tfcompat._training.feeders.converted import ConvertedFeeder
from tfcompat._training.feeders.host import EagerFeeder, Feeder, StackingFeeder
from tfcompat._training.feeders.iterator import IteratorFeeder
from tfcompat._training.steps import ModelStep

#: Shorter epochs gain less from a loop than it takes to compile.
STACK_FROM = 16


def feeder_for(step: ModelStep, stream: Stream, weighs: bool) -> Feeder:
    """Choose the quickest way that this step, its strategy and its data allow.

    ``weighs``: the batches need the weights of their classes.
    """
    is_long = stream.steps is None or stream.steps >= STACK_FROM
    stacks = is_long and runtime.loops(step.strategy) and step.mode is not Mode.PREDICT
    source = stream.source
    share = source.own if isinstance(source, Shared) and source.strategy is step.strategy else None
    reads = _loop_can_read(step, share or source, weighs)
    in_cluster = runtime.spans_workers(step.strategy)
    groups_in_cluster = in_cluster and has.loops_across_machines
    is_dense = not any(map(composites.is_composite, stream.peek().arrays))
    gathers = reads and is_dense and not events.listeners()
    choices: list[tuple[object, type[Feeder]]] = [
        (hasattr(step.strategy, "convert"), ConvertedFeeder),
        (step.is_eager, EagerFeeder),
        (groups_in_cluster and gathers, ClusterShareFeeder if share else ClusterIteratorFeeder),
        (groups_in_cluster and stacks, ClusterStackingFeeder),
        (in_cluster, ClusterFeeder),
        (reads, IteratorFeeder),
        (stacks, StackingFeeder),
    ]
    return next((cls for fits, cls in choices if fits), Feeder)(step, stream)


def _loop_can_read(step: ModelStep, source: Source, weighs: bool) -> bool:
    is_beside_step = source.is_remote == bool(tpu_hosts.master_of(step.strategy))
    # Listeners are shown each batch with its weights, and the ops that weigh must move no seed.
    weighs_on_host = weighs and (bool(events.listeners()) or not has.seeds_count_random_ops)
    return source.element_spec is not None and is_beside_step and not weighs_on_host
