"""List the compiled metrics for a step that updates ``self.metrics`` one by one, as today's do.

Keras 2 makes them in ``compiled_metrics.update_state``, and lists none before that call.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._platform import replica_context
from tfcompat._platform.keras2 import metric_choice
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Metric, Model

patches = Patches(Span.TRACE, when="train_step and not keras3")


class ListedMetrics:
    """Makes one model's metrics when they are listed, for the outputs that its loss has got."""

    def __init__(self, model: Model) -> None:
        self._losses, self._container = model.compiled_loss, model.compiled_metrics
        self._loss_arguments: tuple[Any, Any] | None = None
        #: The container's attributes from before we built it.
        self._unbuilt: dict[str, Any] | None = None

    @patches.wrap(
        "<LossesContainer>.__call__",
        reason="They tell the outputs, in case a step lists `self.metrics` before it has used "
        "them.",
        on=lambda self: [type(self._losses)],
    )
    def _note_loss_arguments(
        self,
        call: Callable[..., Any],
        losses: object,
        y_true: object,
        y_pred: object,
        *a: object,
        **kw: object,
    ) -> Any:
        if losses is self._losses and y_true is not None:
            self._loss_arguments = y_true, y_pred
        return call(losses, y_true, y_pred, *a, **kw)

    @patches.wrap(
        "<MetricsContainer>.metrics",
        reason="Today's steps update `self.metrics`, where Keras 2 lists only those that it has "
        "used.",
        on=lambda self: [type(self._container)],
    )
    def _list_unused_metrics(
        self, listed: Callable[[Any], list[Metric]], container: object
    ) -> list[Metric]:
        if container is self._container and self._loss_arguments and not container._built:
            (y_true, y_pred), self._unbuilt = self._loss_arguments, dict(vars(container))
            choosing = functools.partial(_choosing_later, container._get_metric_object)
            with temporarily(container, _get_metric_object=choosing):
                build = getattr(container, "build", None) or container._build
                build(y_pred, container._conform_to_outputs(y_pred, y_true))
        return listed(container)

    @patches.wrap(
        "<MetricsContainer>.update_state",
        reason="Metrics that were only listed so far are made anew, from the values that they get.",
        on=lambda self: [type(self._container)],
    )
    def _build_metrics_from_values(
        self, update: Callable[..., Any], container: object, *args: object, **kwargs: object
    ) -> Any:
        replica = replica_context.current()
        if container is self._container:
            updated = set(map(id, replica.metrics if replica else ()))
            if self._unbuilt and not updated & set(map(id, container.metrics)):
                vars(container).update(self._unbuilt)
            self._loss_arguments = self._unbuilt = None
        return update(container, *args, **kwargs)


def _choosing_later(make: Callable[..., Any], wanted: Any, y_true: object, y_pred: object) -> Any:
    metric = make(wanted, y_true, y_pred)
    if metric_choice.depends_on_values(wanted):
        metric_choice.choose_on_update(metric, wanted)
    return metric
