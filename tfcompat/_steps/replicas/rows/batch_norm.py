"""Batch norm on replicas: over the whole batch, or over each replica's own rows."""

from __future__ import annotations

import weakref
from typing import Any, Callable, Iterator

from tfcompat._common.state import Part, PerThread, state
from tfcompat._platform import seeds
from tfcompat._platform.generations import framework
from tfcompat._platform.patching import Applied, Classes, Patches, Span
from tfcompat._platform.protocols import Layer, Strategy, Tensor
from tfcompat._platform.tf import is_tensor, tf
from tfcompat._steps.replicas.rows.follower import active
from tfcompat._steps.replicas.rows.layouts import Rows

#: The fused kernel raises a smaller epsilon to this.
_LEAST_EPSILON = 1.001e-5


class _Settings(Part):
    """What ``sync_batch_norm`` has been given for."""

    def __init__(self) -> None:
        self.by_strategy: dict[Strategy, bool] = {}
        self.by_layer: weakref.WeakKeyDictionary[Layer, bool] = weakref.WeakKeyDictionary()


_in_scope = Patches(Span.SCOPE)
#: Followed like any other code, batch norm would cover the whole batch.
patches = Patches(Span.TRACE, order=1)
unfusing = Patches(Span.TRACE, order=1)
_of_scope: PerThread[bool | None] = PerThread(None)


def set_for(strategy: Strategy, synchronised: bool) -> None:
    """For the layers that no scope has a setting for."""
    state.of(_Settings).by_strategy[strategy] = synchronised


def scope(synchronised: bool) -> Iterator[Applied]:
    """Set it for the layers that are called inside, and for good for those that are made inside."""
    yield _of_scope.set_to(synchronised)
    yield _in_scope.applied()


@_in_scope.wrap(
    "tf.keras.layers.BatchNormalization.__init__",
    reason="A layer keeps the `sync_batch_norm` of the scope that it was made in.",
)
def _note_new_batch_norm(
    init: Callable[..., None], layer: Layer, *args: object, **kwargs: object
) -> None:
    init(layer, *args, **kwargs)
    synchronised = _of_scope.get()
    if synchronised is not None:
        state.of(_Settings).by_layer[layer] = synchronised


def setting_for(strategy: Strategy) -> tuple[bool | None, bool | None]:
    """All that decides about a layer, beside the layer itself and portable mode."""
    return _of_scope.get(), state.of(_Settings).by_strategy.get(strategy)


def is_synchronised(layer: Layer, strategy: Strategy) -> bool:
    """Whether a layer's statistics are to cover the rows of all replicas."""
    of_scope, of_strategy = setting_for(strategy)
    settings = (of_scope, state.of(_Settings).by_layer.get(layer), of_strategy)
    return next((each for each in settings if each is not None), seeds.is_portable())


def syncs_itself(layer: Layer) -> bool:
    """Whether the user has asked Keras for that."""
    classes = [cls.__name__ for cls in type(layer).__mro__]
    return getattr(layer, "synchronized", False) or "SyncBatchNormalization" in classes


@patches.wrap(
    "tf.keras.layers.BatchNormalization.call",
    reason="Without `sync_batch_norm`, each replica normalises by its own rows.",
    classes=Classes.DEFINING_BASE,
)
def _batch_norm_of_own_rows(
    strategy: Strategy,
    call: Callable[..., Any],
    layer: Layer,
    inputs: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    follower = active()
    if follower is None or not is_tensor(inputs):
        return call(layer, inputs, *args, **kwargs)
    layout = follower.layout_of(inputs)
    # A mask may leave a replica without rows.
    lacks_own = follower.at_top and (not isinstance(layout, Rows) or layout.extent.mask)
    with framework.assuming_rows(layer):
        if lacks_own or syncs_itself(layer) or is_synchronised(layer, strategy):
            return call(layer, inputs, *args, **kwargs)
        return follower.row_by_row(lambda rows: call(layer, rows, *args, **kwargs), inputs)


@unfusing.wrap(
    "tf.compat.v1.nn.fused_batch_norm",
    "tensorflow.python.ops.nn:fused_batch_norm",
    reason="With it, the replicas exchange sums that the fused kernel keeps to itself.",
)
@unfusing.wrap(
    "tensorflow.compat.v2:compat.v1.nn.fused_batch_norm",
    reason="Keras 2 calls that function through a module of its own.",
    when="keras_package and not keras3",
)
def _unfused_batch_norm(
    fused: Callable[..., Any],
    x: Tensor,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    **averaging: Any,
) -> Any:
    """The kernel's arithmetic in ops whose sums the replicas can exchange."""
    follower = active()
    if follower is None or not is_training or not isinstance(follower.layout_of(x), Rows):
        return fused(
            x, scale, offset, mean, variance, epsilon, data_format, is_training, name, **averaging
        )
    channels = data_format.index("C")
    axes = [axis for axis in range(len(data_format)) if axis != channels]
    per_channel = [1 if axis in axes else -1 for axis in range(len(data_format))]
    wide = tf.cast(x, tf.float32)
    centre = follower.settled(tf.reduce_mean(wide, axes, keepdims=True))
    squares = tf.math.squared_difference(wide, tf.stop_gradient(centre))
    spread = follower.settled(tf.reduce_mean(squares, axes, keepdims=True))
    factor = tf.math.rsqrt(spread + max(epsilon, _LEAST_EPSILON)) * tf.reshape(scale, per_channel)
    y = tf.cast((wide - centre) * factor + tf.reshape(offset, per_channel), x.dtype)
    count = tf.cast(tf.reduce_prod(tf.gather(tf.shape(x), axes)), tf.float32)
    new = [tf.reshape(centre, [-1]), tf.reshape(spread, [-1]) * (count / tf.maximum(count - 1, 1))]
    rate = averaging.get("exponential_avg_factor", 1.0)
    if is_tensor(rate) or rate not in (None, 1.0):
        new = [(1 - rate) * old + rate * each for old, each in zip((mean, variance), new)]
    return (y, *new)
