"""``run_replica``, and the three helpers for a custom loop."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping, Sequence

from tfcompat._common.checks import optional_count
from tfcompat._errors import InputError
from tfcompat._platform.autograph import unconverted


@unconverted
def run_replica(
    fn: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    batch: Any = None,
    reduce: str | None = None,
    strategy: Any = None,
    retrace: bool = False,
) -> Any:
    """Run one step on every replica, in place of ``strategy.run`` and its forerunners.

    The step is compiled once for each input signature, and again when a value that it read changes.
    It makes the update of one device, whether its loss is written for one device or is a replica's
    part of the whole. Every update in the step happens. On TensorFlow 1 the graph is built, new
    variables are initialised and the session is run for you. It also works inside a
    ``tf.function``.

    Args:
        fn: The step.
        args: Given to every replica. Arrays, tensors and Python floats can change from call to
            call at no cost. Floats and float64 arrays arrive in Keras's float type. Of a
            distributed value, each replica gets its part.
        kwargs: Likewise.
        batch: A global batch, split by rows and passed first. A tuple is unpacked.
        reduce: ``None`` for a tuple with each replica's result, or ``"sum"``, ``"mean"``
            (weighted by rows, given a ``batch``) or ``"concat"``, over nested results. In the
            tuple, a replica without rows gives zero, or no rows. ``"concat"`` makes a vector of
            scalars.
        strategy: By default the current scope's, else the only one that tfcompat made, else the
            default strategy.
        retrace: Compile the step anew. That is needed only when it depends on something other than
            a Python value, such as a file.

    Returns:
        Values that ``float()`` and ``np.asarray()`` accept.
    """
    if not callable(fn):
        raise InputError(f"fn must be a function, not a {type(fn).__name__}. Pass it uncalled.")
    if not isinstance(args, (tuple, list)):
        raise InputError(f"args must be a tuple, not a {type(args).__name__}. Write args=(value,).")
    if not isinstance(kwargs, (Mapping, type(None))):
        raise InputError(f"kwargs must be a dict, not a {type(kwargs).__name__}.")
    if not (reduce is None or (isinstance(reduce, str) and reduce in ("sum", "mean", "concat"))):
        raise InputError(f'reduce must be None, "sum", "mean" or "concat", not {reduce!r}.')

    from tfcompat._steps import custom_step

    return custom_step.run(
        fn, (tuple(args), dict(kwargs or {})), batch, reduce, strategy, bool(retrace)
    )


def batches(
    x: Any, y: Any = None, *, batch_size: int | None = None, shuffle: bool = False
) -> Iterator[Any]:
    """Iterate once over any of :func:`fit_dataset`'s inputs, in batches of NumPy arrays.

    Gives ``x``, ``(x, y)`` or ``(x, y, sample_weight)``, ready for ``run_replica(batch=...)``.
    With ``shuffle``, each call has a new order, which follows :func:`set_deterministic`.
    """
    from tfcompat._input.sources import source_of
    from tfcompat._input.stream import one_pass

    return one_pass(source_of(x, y, batch_size=optional_count("batch_size", batch_size)), shuffle)


@unconverted
def average_loss(per_example: Any) -> Any:
    """Divide the sum of a replica's per-example losses by the size of the global batch.

    The gradients of the results add up to the gradient of the batch's mean loss, however the
    rows were split, and ``reduce="sum"`` gives that mean. It also serves in a ``train_step``.
    """
    from tfcompat._steps.replicas.scaling import average

    return average(per_example)


def read_metric(metric: Any, *, reset: bool = False) -> Any:
    """Return a Keras metric's result over all replicas: a float, or an array if it has several.

    With ``reset``, the metric then starts again from zero.
    """
    from tfcompat._steps.replicas.metrics import read

    return read(metric, reset)
