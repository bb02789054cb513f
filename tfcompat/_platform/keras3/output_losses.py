"""The loss of each output, on the Keras 3 versions that lack it or weight it wrongly."""

from __future__ import annotations

import functools
import types
import weakref
from typing import Any, Callable

from tfcompat._common.state import Part, PerThread, state
from tfcompat._platform import replica_context, seeds
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Metric, Model, Tensor
from tfcompat._platform.tf import has, nest, tf


class _AddedTrackers(Part):
    def __init__(self) -> None:
        #: The metrics that we keep for a compiled loss.
        self.by_loss: Any = weakref.WeakKeyDictionary()


#: The rows of the batch, while a compiled loss is called.
_batch_rows: PerThread[Tensor | None] = PerThread(None)


def added_to(model: Model) -> list[Any]:
    """The metrics that the model's logs need beside its own."""
    compiled = getattr(model, "_compile_loss", None)
    return [] if compiled is None else state.of(_AddedTrackers).by_loss.get(compiled, [])


#: They are applied with the ``loss_class`` of a compiled model.
patches = Patches(Span.TRACE, when="keras3 and output_losses", on=lambda loss_class: [loss_class])


def _rows(y_pred: object) -> Any:
    return tf.shape(nest.flatten(y_pred)[0])[0]


@patches.wrap(
    "<CompileLoss>.call",
    reason="Only the total loss would be reported, and not that of each output.",
    when="not output_losses",
    link="https://github.com/keras-team/keras/issues/18993",
)
def _track_output_losses(
    call: Callable[..., Any], compiled: Any, y: Any, y_pred: Any, *a: Any, **kw: Any
) -> Any:
    # Keras 3.0 to 3.4 report only the total.
    if not compiled.built:
        compiled.build(y, y_pred)
    losses, trackers = (
        compiled.flat_losses,
        state.of(_AddedTrackers).by_loss.setdefault(compiled, []),
    )
    if len(losses) < 2 or replica_context.current() is None:
        return call(compiled, y, y_pred, *a, **kw)
    if not trackers:
        unscored = getattr(compiled, "filtered_y_pred_keys", ())
        names = (
            sorted(set(y_pred) - set(unscored))
            if isinstance(y_pred, dict)
            else compiled.output_names
        )
        names = names or [f"output_{index + 1}" for index in range(len(losses))]
        made = (tf.keras.metrics.Mean(f"{n}_loss") for n, loss in zip(names, losses) if loss)
        replica_context.outside_replicas(lambda: trackers.extend(made))
    each = iter(trackers)
    own = object.__new__(type(compiled))  # Other replicas use the original meanwhile.
    tracked = [loss and functools.partial(_tracked, loss, next(each)) for loss in losses]
    vars(own).update(vars(compiled), flat_losses=tracked)
    return call(own, y, y_pred, *a, **kw)


def _tracked(loss: Any, tracker: Metric, y: Any, y_pred: Any, sample_weight: Any) -> Any:
    value = loss(y, y_pred, sample_weight)
    tracker.update_state(value, sample_weight=_rows(y_pred))
    return value


@patches.wrap(
    "<CompileLoss>.call",
    reason="Each output's loss is to be averaged by rows, which the step knows only when it runs.",
)
def _note_rows_of_batch(
    call: Callable[..., Any], compiled: Any, y: Any, y_pred: Any, *a: object, **kw: object
) -> Any:
    # In the call that builds it, that of Keras 3.5 and 3.6 keeps the outputs without a loss.
    if not compiled.built and hasattr(compiled, "_filter_unused_inputs"):
        compiled.build(y, y_pred)
    with _batch_rows.set_to(_rows(y_pred)):
        return call(compiled, y, y_pred, *a, **kw)


@patches.replace(
    "<CompileLoss>.metrics",
    reason="A batch of unknown size would count as one row in the mean of each output's loss.",
)
def _output_losses_by_rows(compiled: Any) -> Any:
    """Within a call: one for each loss, which weights a batch by its rows where that is meant."""
    trackers = compiled._metrics
    if _batch_rows.get() is None:
        return trackers
    # Keras 3.5 and 3.6 pair these with all outputs, and so lose a loss after an output without one.
    if trackers and hasattr(compiled, "flat_losses"):
        each = iter(trackers)
        trackers = [loss and next(each) for loss in compiled.flat_losses]
    if not (has.output_losses_by_rows or seeds.is_portable()):
        return trackers
    # They also report each loss times its weight.
    factors = getattr(compiled, "flat_loss_weights", None) or [None] * len(trackers)
    return [
        metric and types.SimpleNamespace(update_state=functools.partial(_update, metric, factor))
        for metric, factor in zip(trackers, factors)
    ]


def _update(metric: Metric, factor: float | None, value: Any, sample_weight: Any = None) -> None:
    metric.update_state(value / factor if factor else value, sample_weight=_batch_rows.get())
