"""Take values to a TPU's cores and back: in equal shards, and in the dtypes that may cross."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from tfcompat._errors import InputError
from tfcompat._input import composites
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.collectives import wire_dtype
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Strategy, Tensor
from tfcompat._platform.tf import tf
from tfcompat._steps.replicas.splitting import Prefetched

_REMEDIES = {
    tf.string: "Turn strings into numbers before the step, as in Dataset.map.",
    tf.float64: "Use float32, also as the model's dtype and as Keras's floatx.",
}


def split(batch: Sequence[Any], cores: int) -> list[list[Any]]:
    """The cores' shards of each tensor."""
    return [
        column.parts if isinstance(column, Prefetched) else tf.split(_crossing(column), cores)
        for column in batch
    ]


def run(
    strategy: Strategy,
    step: Callable[[Sequence[Any]], Sequence[Any]],
    columns: Sequence[Sequence[Any]],
    dtypes: Sequence[Any],
) -> list[list[Any]]:
    """Trace ``step`` once. A column holds a value for each core, and so does each one returned."""
    returned: list[Any] = []

    @unconverted
    def on_core(inputs: Sequence[Any]) -> list[Any]:
        leaves = step([tf.cast(value, dtype) for value, dtype in zip(inputs, dtypes)])
        returned.extend(leaf.dtype.base_dtype for leaf in leaves)
        # A constant leads, since a computation without results would never be run on 1.x.
        return [tf.constant(0), *map(_crossing, leaves)]

    inputs = [runtime.per_replica(strategy, list(map(_crossing, column))) for column in columns]
    _, *outputs = runtime.run(strategy, on_core, (inputs,))
    results = [runtime.components(strategy, output) for output in outputs]
    # Any result waits for all cores, so that no host ends while another needs it.
    with tf.control_dependencies([tf.group([part for column in results for part in column])]):
        return [
            [tf.identity(tf.cast(part, dtype)) for part in column]
            for column, dtype in zip(results, returned)
        ]


def _crossing(value: Tensor) -> Any:
    if composites.is_composite(value):
        raise InputError(
            "A TPU can neither take nor return ragged or sparse tensors. Make them dense first: "
            "tf.sparse.to_dense, or to_tensor() with a masking layer."
        )
    if value.dtype in _REMEDIES:
        raise InputError(
            f"A TPU can neither take nor return {value.dtype.name} values. {_REMEDIES[value.dtype]}"
        )
    return tf.cast(value, wire_dtype(value.dtype, on_tpu=True))
