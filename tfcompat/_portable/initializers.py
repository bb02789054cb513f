"""Keras's random initializers, with their documented distributions, drawn by NumPy."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np

from tfcompat._common.checks import is_integer
from tfcompat._common.state import PerThread
from tfcompat._platform import internals, seeds
from tfcompat._platform.generations import framework
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span, Target
from tfcompat._platform.protocols import Tensor, Variable
from tfcompat._platform.seeds import Use
from tfcompat._platform.tf import tf

#: The standard deviation of a standard normal that is cut off at -2 and 2.
_TRUNCATED_DEVIATION = 0.87962566103423978

#: Keras 3 is working out shapes, and reads a weight that is yet to be made.
_draws_placeholder = PerThread(False)


def _truncated(random: np.random.RandomState, shape: tuple[int, ...]) -> np.ndarray:
    values = np.array(random.standard_normal(shape))
    while True:
        outside = np.abs(values) > 2
        if not outside.any():
            return values
        values[outside] = random.standard_normal(int(outside.sum()))


def _variance_scaling(settings: Any, random: Any, shape: tuple[int, ...]) -> Any:
    *field, inputs, outputs = shape if shape[1:] else (shape or (1,)) * 2
    fans = [int(np.prod(field)) * inputs, int(np.prod(field)) * outputs]
    axes = [getattr(settings, name, None) for name in ("input_axes", "output_axes")]
    if None not in axes:
        fans = [int(np.prod(np.take(shape, each or []))) for each in axes]
    fan = {"fan_in": fans[0], "fan_out": fans[1], "fan_avg": sum(fans) / 2}[settings.mode]
    deviation = math.sqrt(settings.scale / max(1, fan))
    if settings.distribution == "uniform":
        return random.uniform(-1, 1, shape) * math.sqrt(3) * deviation
    if settings.distribution == "untruncated_normal":
        return random.standard_normal(shape) * deviation
    return _truncated(random, shape) * deviation / _TRUNCATED_DEVIATION


def _orthogonal(settings: Any, random: Any, shape: tuple[int, ...]) -> Any:
    rows, columns = int(np.prod(shape[:-1])), shape[-1]
    q, r = np.linalg.qr(random.standard_normal((max(rows, columns), min(rows, columns))))
    q = q * np.sign(np.diag(r))  # The one decomposition with a positive diagonal.
    return settings.gain * (q if rows >= columns else q.T).reshape(shape)


def _uniform(settings: Any, random: Any, shape: tuple[int, ...]) -> Any:
    return random.uniform(settings.minval, 1 if settings.maxval is None else settings.maxval, shape)


#: Each takes the initializer, a generator and the shape.
_DRAWS: dict[str, Callable[[Any, Any, tuple[int, ...]], Any]] = {
    "RandomUniform": _uniform,
    "RandomNormal": lambda it, random, shape: it.mean + it.stddev * random.standard_normal(shape),
    "TruncatedNormal": lambda it, random, shape: it.mean + it.stddev * _truncated(random, shape),
    "VarianceScaling": _variance_scaling,
    "Orthogonal": _orthogonal,
}


patches = Patches(Span.PORTABLE)


def _classes() -> list[type]:
    """List the five classes, of Keras and of TensorFlow, from which all others derive."""
    return [
        cls
        for home in framework.initializer_modules()
        for name in _DRAWS
        for cls in getattr(home, name).__mro__
        if name in cls.__name__ and is_library(cls.__module__) and "__call__" in vars(cls)
    ]


@patches.wrap(
    "<each of the five random initializers>.__call__",
    reason="One seed gives other initial weights on other releases.",
    on=_classes,
)
def _portable_initializers(
    target: Target,
    call: Callable[..., Any],
    initializer: object,
    shape: object,
    dtype: object = None,
    *args: object,
    **kwargs: object,
) -> Any:
    draw = next(each for name, each in _DRAWS.items() if name in target.owner.__name__)
    kind = tf.as_dtype(dtype or getattr(initializer, "dtype", None) or tf.keras.backend.floatx())
    seed = internals.given_seed(initializer)
    sizes = _static(shape)
    is_part = any(value is not None for value in (*args, *kwargs.values()))
    unfit = sizes is None or (draw is _orthogonal and len(sizes) < 2)
    if unfit or is_part or not kind.is_floating or not (seed is None or is_integer(seed)):
        return call(initializer, shape, kind if dtype is None else dtype, *args, **kwargs)
    assert sizes is not None
    if seed is None:
        # Counting each shape by itself allows for releases that build their layers in other orders.
        key = [seeds.current() or 0, Use.WEIGHTS, seeds.streams().built[sizes], *sizes]
        seeds.streams().built[sizes] += not _draws_placeholder.get()
    else:
        key = [seed % 2**32, Use.OWN_SEED]
    values = np.asarray(draw(initializer, np.random.RandomState(key), sizes))
    return tf.cast(tf.constant(values if kind == tf.float64 else values.astype("float32")), kind)


@patches.wrap(
    "keras.src.backend:Variable.value",
    reason="Reading a weight that is yet to be made draws a placeholder, which must not be "
    "counted.",
    when="keras3",
)
def _note_placeholder_value(read: Callable[[Variable], Tensor], variable: Variable) -> Tensor:
    if not internals.is_uninitialised(variable):
        return read(variable)
    with _draws_placeholder.set_to(True):
        return read(variable)


def _static(shape: Any) -> tuple[int, ...] | None:
    try:
        return tuple(map(int, shape))
    except TypeError:  # It is computed in a graph.
        return None
