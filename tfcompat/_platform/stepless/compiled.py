"""``compiled_loss`` and ``compiled_metrics`` for releases before 2.2, which have neither.

Both are made from the arguments of ``compile`` at their first use, when the outputs are known.
The arithmetic is the release's own, and the names are today's.
"""

from __future__ import annotations

from typing import Any, Callable, Iterator, NamedTuple

from tfcompat._errors import InputError
from tfcompat._platform import replica_context, seeds
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.by_name import Places
from tfcompat._platform.keras2 import metric_choice
from tfcompat._platform.protocols import Metric, Model
from tfcompat._platform.runtime_base import Runtime
from tfcompat._platform.tf import dims, masked_weight, nest, private, tf

_utils = private("keras.engine.training_utils")
_metrics = private("keras.metrics")


class Output(NamedTuple):
    """One output of the model, with what belongs to it in this batch."""

    name: str
    #: All outputs, with their names.
    places: Places
    y_pred: Any
    y: Any
    weight: Any
    mask: Any

    @property
    def masked_weight(self) -> Any:
        """The sample weight times the mask; ``None`` if there is neither."""
        if self.mask is None or self.weight is None:
            return self.weight if self.mask is None else self.mask
        return masked_weight(self.mask, self.weight)


def outputs_of(names: list[str] | None, y: object, y_pred: object, weight: object) -> list[Output]:
    """Match targets and weights to the model's outputs."""
    predictions, places = nest.flatten(y_pred), _places(y_pred, names)
    outputs = []
    given = places.each(y, "y"), places.each(weight, "sample_weight")
    for name, *values in zip(places.keys, predictions, *given):
        prediction = values[0]
        values.append(getattr(prediction, "_keras_mask", None))
        if prediction.dtype in (tf.float16, tf.bfloat16):  # They would round a class's number.
            prediction = tf.cast(prediction, tf.float32)
        target, weights, mask = (
            v if v is None else tf.cast(v, prediction.dtype) for v in values[1:]
        )
        outputs.append(Output(name, places, prediction, _ranked(target, prediction), weights, mask))
    return outputs


def _places(y_pred: object, layer_names: list[str] | None) -> Places:
    flat = Places.of(y_pred, layer_names) or Places.of(nest.flatten(y_pred), layer_names)
    assert flat is not None
    return flat


class CompiledLoss:
    """The weighted sum of each output's loss and the layers' losses."""

    def __init__(self, model: Model, names: list[str] | None, runtime: Runtime) -> None:
        self.runtime = runtime
        self._arguments = model.loss or None, model.loss_weights
        self._names = names
        self._trackers: dict[str, Any] = {}
        self.compiled_metrics = CompiledMetrics(model, names, self)

    @property
    def metrics(self) -> list[Any]:
        """The running means of the total loss and, if there are several, of each output's."""
        return list(self._trackers.values())

    def functions(self, outputs: list[Output]) -> list[Any]:
        """Each output's loss function, or ``None``."""
        losses = outputs[0].places.each(self._arguments[0], "loss")
        return [_utils.get_loss_function(loss) for loss in losses]

    @unconverted
    def __call__(
        self,
        y_true: object,
        y_pred: object,
        sample_weight: object = None,
        regularization_losses: Any = None,
    ) -> Any:
        outputs = outputs_of(self._names, y_true, y_pred, sample_weight)
        factors = outputs[0].places.each(self._arguments[1], "loss_weights")
        scored = [
            (output, function, factor)
            for output, function, factor in zip(outputs, self.functions(outputs), factors)
            if function is not None
        ]
        if not self._trackers:
            tracked = scored if len(outputs) > 1 else []
            replica_context.outside_replicas(
                lambda: self._trackers.update(self._make_trackers(tracked))
            )

        self.compiled_metrics.build(outputs)  # A step may go on to update self.metrics itself.

        terms = []
        for output, function, factor in scored:
            value = self.loss_of(output, function)
            if len(outputs) > 1:
                self.track(self._trackers[output.name], output, value)
            terms.append(value if factor is None else factor * value)
        if regularization_losses:
            terms.append(tf.add_n(list(regularization_losses)))
        if not terms:
            raise InputError("The model has no loss. Pass one to compile().")
        total = sum(terms[1:], terms[0])
        self._trackers[""].update_state(total, sample_weight=tf.shape(outputs[0].y_pred)[0])
        return total

    def _make_trackers(self, scored: list[Any]) -> Iterator[tuple[str, Any]]:
        yield "", _metrics.Mean("loss")
        for output, function, _ in scored:
            yield output.name, self.tracker(function, f"{output.name}_loss")

    def loss_of(self, output: Output, function: Any) -> Any:
        """One output's loss."""
        with tf.name_scope("loss"):  # 2.0 takes a name such as "_dice" only inside another scope.
            return function(output.y, output.y_pred, sample_weight=output.masked_weight)

    def tracker(self, function: object, name: str) -> Any:
        """A metric for one output's loss."""
        return _metrics.Mean(name)

    def track(self, tracker: Metric, output: Output, value: object) -> None:
        """Add a batch to that metric."""
        rows = tf.shape(output.y_pred)[0] if seeds.is_portable() else None
        tracker.update_state(value, sample_weight=rows)


class CompiledMetrics:
    """The metrics and weighted metrics of each output."""

    def __init__(self, model: Model, names: list[str] | None, loss: CompiledLoss) -> None:
        self._arguments = model._compile_metrics, model._compile_weighted_metrics
        self._names = names
        self._loss = loss
        self._made: list[tuple[int, bool, Any]] | None = None
        self._made_for: list[str] = []

    @property
    def metrics(self) -> list[Any]:
        """The metric objects, once they are made."""
        return [metric for _, _, metric in self._made or ()]

    @unconverted
    def update_state(self, y_true: object, y_pred: object, sample_weight: object = None) -> None:
        """Add a batch to every metric."""
        outputs = outputs_of(self._names, y_true, y_pred, sample_weight)
        if self._made_for != outputs[0].places.keys:  # The loss has got other outputs than these.
            self._made = None
        self.build(outputs)
        for index, weighted, metric in self._made or ():
            output = outputs[index]
            weight = output.masked_weight if weighted else output.mask
            metric.update_state(output.y, output.y_pred, sample_weight=weight)

    def build(self, outputs: list[Output]) -> None:
        """Make the metric objects, once."""
        if self._made is None:
            self._made_for = outputs[0].places.keys
            replica_context.outside_replicas(
                lambda: setattr(self, "_made", list(self._make(outputs)))
            )

    def _make(self, outputs: list[Output]) -> Iterator[tuple[int, bool, Any]]:
        taken: set[str] = set()
        losses = self._loss.functions(outputs)
        for weighted, argument in zip((False, True), self._arguments):
            for index, wanted in enumerate(_metrics_by_output(argument, outputs)):
                output = outputs[index]
                prefix = f"{output.name}_" if len(outputs) > 1 else ""
                for each in wanted if output.y is not None else ():
                    metric = _metric(each, output, losses[index], shared=bool(prefix))
                    name = (
                        metric.name[len(prefix) :]
                        if metric.name.startswith(prefix)
                        else metric.name
                    )
                    metric._name = prefix + ("weighted_" if prefix + name in taken else "") + name
                    taken.add(metric.name)
                    yield index, weighted, metric


def _metrics_by_output(argument: Any, outputs: list[Output]) -> list[list[Any]]:
    nested = isinstance(argument, dict) or any(isinstance(m, (list, tuple)) for m in argument or ())
    lists = outputs[0].places.each(argument, "metrics") if nested else [argument] * len(outputs)
    return [nest.flatten(each) if each else [] for each in lists]


def _metric(wanted: Any, output: Output, loss: Any, shared: bool) -> Any:
    metric: Callable[..., Any] = _utils.get_metric_function(wanted, dims(output.y_pred), loss)
    if isinstance(metric, _metrics.Metric):
        return _metrics.clone_metric(metric) if shared else metric
    name = wanted if isinstance(wanted, str) else getattr(metric, "__name__", None) or wanted.name
    mean = _metrics.MeanMetricWrapper(metric, name=name)
    # Beside a binary loss these releases choose the binary metric, also for several labels.
    if metric_choice.depends_on_values(wanted) and (seeds.is_portable() or not _is_binary(loss)):
        metric_choice.choose_on_update(mean, wanted)
    update = mean.update_state
    mean.update_state = unconverted(
        lambda y, y_pred, sample_weight=None: update(_ranked(y, y_pred), y_pred, sample_weight)
    )
    return mean


def _is_binary(loss: object) -> bool:
    function = getattr(loss, "fn", loss)
    return "binary" in getattr(function, "__name__", type(function).__name__).lower()


def _ranked(y: Any, y_pred: Any) -> Any:
    # Keras gives targets their last axis before a loss or a metric sees them.
    if y is None or y.shape.ndims is None or y.shape.ndims + 1 != y_pred.shape.ndims:
        return y
    return y[..., None]
