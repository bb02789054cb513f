"""Random ops under XLA, which ignores their seeds. They become stateless ops that follow ours."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

from tfcompat._common.notices import warn_once
from tfcompat._common.state import PerThread
from tfcompat._platform import kernels, replica_context, seeds
from tfcompat._platform.patching import Applied, Patches, Span, Target
from tfcompat._platform.replica_context import Sharding
from tfcompat._platform.tf import tf
from tfcompat._portable import hashing

_wanted = PerThread(True)


def _uniform(seed: object, shape: object, dtype: object, **_: object) -> Any:
    dtype = tf.as_dtype(dtype)
    if dtype.size > 2:
        return tf.random.stateless_uniform(shape, seed, dtype=dtype)
    # Old releases cannot draw in half precision, and rounding must not give a one.
    steps = 2**8 if dtype == tf.bfloat16 else 2**11
    return tf.cast(tf.floor(tf.random.stateless_uniform(shape, seed) * steps) / steps, dtype)


def _integers(seed: Any, shape: Any, minval: Any, maxval: Any, **_: object) -> Any:
    return tf.random.stateless_uniform(shape, seed, minval, maxval, minval.dtype)


def _normal(
    draw: Callable[..., Any], seed: object, shape: object, dtype: object, **_: object
) -> Any:
    return tf.cast(draw(shape, seed), dtype)


def _classes(
    seed: object, logits: object, num_samples: object, output_dtype: object, **_: object
) -> Any:
    return tf.random.stateless_categorical(logits, num_samples, seed, output_dtype or tf.int64)


def _shuffled(seed: object, value: object, **_: object) -> Any:
    rows = tf.shape(value)[:1]
    return tf.gather(value, tf.nn.top_k(tf.random.stateless_uniform(rows, seed), rows[0])[1])


_STATELESS: dict[str, Callable[..., Any]] = {
    "random_uniform": _uniform,
    "random_uniform_int": _integers,
    "random_standard_normal": functools.partial(_normal, tf.random.stateless_normal),
    "truncated_normal": functools.partial(_normal, tf.random.stateless_truncated_normal),
    "multinomial": _classes,
    "random_shuffle": _shuffled,
}


patches = Patches(Span.TRACE, only=seeds.numbers_steps)


def left_stateful() -> Applied:
    """For ``check_tpu``. Unlike a TPU, XLA on the CPU would take a stateless op for a constant."""
    return _wanted.set_to(False)


@patches.wrap(
    "tensorflow.python.ops.gen_random_ops:{random_uniform,random_uniform_int}",
    "tensorflow.python.ops.gen_random_ops:{random_standard_normal,truncated_normal}",
    "tensorflow.python.ops.gen_random_ops:{multinomial,random_shuffle}",
    reason="XLA ignores the seeds of random ops, so after `set_deterministic` they become "
    "stateless.",
)
def _seeded_under_xla(
    target: Target, op: Callable[..., Any], *args: object, **kwargs: object
) -> Any:
    replica = replica_context.current()
    if replica is None or replica.draws is None or not (_wanted.get() and kernels.under_xla()):
        return op(*args, **kwargs)
    # They are counted as the calls of one layer, so that the places of real layers stay.
    noise = replica.draws.take(_STATELESS, seeds.current())
    if noise is None:
        warn_once(
            "Under XLA, a random op inside a loop does not follow set_deterministic's seed. Draw "
            "before the loop, or use a stateless op."
        )
        return op(*args, **kwargs)
    given = inspect.signature(op).bind(*args, **kwargs)
    given.apply_defaults()
    index = 0 if replica.sharding is Sharding.REPEATED else replica.index
    seed = hashing.stateless_seed(noise.keys, noise.step, index)
    return _STATELESS[target.name](**{**given.arguments, "seed": seed})
