"""Seed an op from the number of ops before it, as the releases up to 2.1 did.

Some functions make fewer or more ops today. For the common ones, the count is set right here.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

from tfcompat._behave_as.meanings.private import tf, v1
from tfcompat._platform.patching import Classes, Patches, Span

patches = Patches(Span.BEHAVE_AS, undoes="op-seeds")
#: On a graph, this attribute holds how many more ops it would have had.
_SURPLUS = "_tfcompat_surplus_ops"


def _position() -> int:
    graph = v1.get_default_graph()
    return graph.version + getattr(graph, _SURPLUS, 0)


def _count(more: int) -> None:
    if not v1.executing_eagerly():
        graph = v1.get_default_graph()
        setattr(graph, _SURPLUS, getattr(graph, _SURPLUS, 0) + more)


@contextlib.contextmanager
def _counting_as(ops: int) -> Iterator[None]:
    start = _position()
    yield
    _count(start + ops - _position())


def _counts_ops() -> bool:
    return not v1.executing_eagerly() and v1.get_default_graph().seed is not None


@patches.wrap(
    "tensorflow.python.framework.random_seed:get_seed", "tf.compat.v1.{get_seed,random.get_seed}"
)
def _seed_by_op_count(get_seed: Callable[[Any], Any], op_seed: int | None) -> Any:
    return get_seed(_position() if op_seed is None and _counts_ops() else op_seed)


@patches.wrap(
    "tensorflow.python.ops.random_ops:random_uniform",
    "tf.{random.uniform,compat.v1.random_uniform,compat.v1.random.uniform,compat.v2.random.uniform}",
)
def _make_ops_of_both_bounds(
    draw: Callable[..., Any],
    shape: object,
    minval: Any = 0,
    maxval: Any = None,
    dtype: object = "float32",
    *args: object,
    **kwargs: object,
) -> Any:
    """Today's function leaves out the ops for a lower bound that is the integer 0."""
    if isinstance(minval, int) and tf.as_dtype(dtype).is_floating:
        minval = float(minval)
    return draw(shape, minval, maxval, dtype, *args, **kwargs)


@patches.wrap("tensorflow.python.ops.nn_ops:dropout_v2", "tf.{nn.dropout,compat.v2.nn.dropout}")
def _count_dropout(
    undone: frozenset[str],
    drop: Callable[..., Any],
    x: Any,
    rate: Any,
    noise_shape: object = None,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    if not _counts_ops() or (not tf.is_tensor(rate) and rate == 0):
        return drop(x, rate, noise_shape, seed, name)
    x, branch = tf.convert_to_tensor(x), v1.get_default_graph()._get_control_flow_context()
    x = branch.AddValue(x) if branch else x  # The op that brings it into a branch came first.
    inputs = (not tf.is_tensor(rate)) + (not tf.is_tensor(noise_shape))
    before, in_all = (4, 12) if "dropout-ops" in undone else (2, 14)
    seed = _position() + inputs + before if seed is None else seed
    with _counting_as(inputs + in_all):
        return drop(x, rate, noise_shape, seed, name)


@patches.wrap("tensorflow:split", "tf.compat.{v1.split,v2.split,v1.nn.dynamic_rnn}")
@patches.wrap("tensorflow.python.ops.array_ops:split", "tf.keras.layers.Embedding.call")
@patches.wrap("tensorflow.python.keras.backend:rnn")
@patches.wrap("tf.keras.layers.Conv2D.build", classes=Classes.DEFINING_BASE)
def _count_one_more(run: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    result = run(*args, **kwargs)
    _count(1)
    return result


@patches.wrap("tensorflow.python.ops.array_ops:_constant_if_small")
def _count_size_check(
    make: Callable[..., Any], value: object, shape: object, *args: object, **kwargs: object
) -> Any:
    """To learn whether zeros were few, their sizes were multiplied, by ops if one was a tensor."""
    if isinstance(shape, (list, tuple)) and any(map(tf.is_tensor, shape)):
        _count(2 * len(shape))
    return make(value, shape, *args, **kwargs)


@patches.wrap("tf.keras.layers.Flatten.call")
def _count_flatten(flatten: Callable[..., Any], layer: object, inputs: object) -> Any:
    with _counting_as(8):
        return flatten(layer, inputs)


@patches.wrap("tf.keras.layers.BatchNormalization._fused_batch_norm", classes=Classes.DEFINING_BASE)
def _count_batch_norm(normalize: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    _count(2 * (kwargs.get("training") is True))
    return normalize(*args, **kwargs)


@patches.wrap("tf.keras.layers.Conv2DTranspose.call")
def _count_transposed_convolution(convolve: Callable[..., Any], layer: Any, inputs: Any) -> Any:
    """The output's height and width were computed by ops, even where they were known."""
    if None not in inputs.shape.as_list()[1:]:
        _count(14 if layer.padding == "valid" else 10)
    return convolve(layer, inputs)
