"""A model's ``compiled_loss`` and ``compiled_metrics``, which also serve Keras 3's own steps.

Each version of Keras 3 pairs, names, weights and orders these in another way.
"""

from __future__ import annotations

import importlib
from typing import Any, Iterator

from tfcompat._keras2.outputs import Output, Outputs
from tfcompat._platform import replica_context
from tfcompat._platform.internals import mask_of
from tfcompat._platform.libraries import is_library
from tfcompat._platform.protocols import Metric, Tensor
from tfcompat._platform.tf import dims, masked_weight, nest, tf

#: The metrics that are chosen by the shapes, with the ending of the chosen one's name.
_CHOSEN = {
    **dict.fromkeys(("accuracy", "acc"), "accuracy"),
    **dict.fromkeys(("crossentropy", "ce"), "crossentropy"),
}
_RENAMED = {
    "logcosh": "log_cosh",
    "huber_loss": "huber",
    "kullback_leibler_divergence": "kl_divergence",
    "cosine_proximity": "cosine_similarity",
}


class CompiledMetrics:
    """The metrics and the weighted metrics of each output."""

    def __init__(self, plain: object, weighted: object, names: list[str] | None) -> None:
        self._given, self._names = {"metrics": plain, "weighted_metrics": weighted}, names
        #: Each metric, with the index of its output and whether it takes sample weights.
        self._made: list[tuple[Any, int, bool]] = []
        self.built = False

    @property
    def metrics(self) -> list[Any]:
        """Each output's metrics, and then its weighted ones."""
        return [metric for metric, _, _ in self._made]

    def update_state(self, y_true: object, y_pred: object, sample_weight: object = None) -> None:
        """Add a batch to every metric."""
        outputs = Outputs(y_pred, self._names)
        batch = outputs.in_batch(y_true, sample_weight)
        self.build(outputs, batch)
        for metric, at, is_weighted in self._made:
            y, guess, weight = batch[at]
            if y is not None:
                weight = _metric_weight(metric, guess, weight if is_weighted else None)
                metric.update_state(y, guess, sample_weight=weight)

    def reset_state(self) -> None:
        """Reset every metric."""
        for metric in self.metrics:
            metric.reset_state()

    def build(self, outputs: Outputs, batch: list[Output]) -> None:
        """Make the metrics, once."""

        def make() -> None:
            self._made, self.built = list(self._make(outputs, batch)), True

        if not self.built:
            _outside_step(make)

    def _make(self, outputs: Outputs, batch: list[Output]) -> Iterator[tuple[Any, int, bool]]:
        wanted = [
            outputs.each(for_each_output(given, len(batch)), argument)
            for argument, given in self._given.items()
        ]
        taken: set[str] = set()
        for at, output in enumerate(batch):
            prefix = f"{outputs.names[at]}_" if batch[1:] else ""
            for is_weighted in (False, True):
                for each in nest.flatten(wanted[is_weighted][at]):
                    if each is None or output.y is None:
                        continue
                    metric = _metric(each, output)
                    # One that was compiled or saved before has its output's name already.
                    own = metric.name[len(prefix) * metric.name.startswith(prefix) :]
                    stem = prefix + "weighted_" * (is_weighted and prefix + own in taken) + own
                    numbered = (f"{stem}_{number}" for number in range(1, len(taken) + 1))
                    metric.name = next(name for name in (stem, *numbered) if name not in taken)
                    taken.add(metric.name)
                    yield metric, at, is_weighted


def for_each_output(metrics: Any, count: int) -> Any:
    """Spell out that one metric, or one flat list of them, is meant for each output."""
    if isinstance(metrics, dict):
        return metrics
    if count == 1:
        return [nest.flatten(metrics)]
    if isinstance(metrics, (list, tuple)) and any(map(nest.is_nested, metrics)):
        return metrics
    return [list(map(_copy, nest.flatten(metrics))) for _ in range(count)]


def _copy(metric: Any) -> Any:
    has_state = isinstance(metric, tf.keras.metrics.Metric)
    return type(metric).from_config(metric.get_config()) if has_state else metric


def _metric(wanted: Any, output: Output) -> Any:
    found = _named_metric(wanted, output) if isinstance(wanted, str) else wanted
    if isinstance(found, tf.keras.metrics.Metric):
        if isinstance(wanted, str) and wanted != type(found).__name__:
            found.name = wanted
        return found
    if isinstance(found, type):
        return found()
    mean = tf.keras.metrics.MeanMetricWrapper(found)
    naming = importlib.import_module("keras.src.utils.naming")
    mean.name = wanted if isinstance(wanted, str) else naming.get_object_name(found)
    return mean


def _named_metric(name: str, output: Output) -> Any:
    name = _RENAMED.get(name, name)
    if name.lower() in _CHOSEN:
        name = f"{_kind_of_targets(output)}_{_CHOSEN[name.lower()]}"
    try:
        return tf.keras.metrics.get(name)
    except ValueError:  # Keras 2 had a metric for each function among the losses.
        return tf.keras.losses.get(name)


def _kind_of_targets(output: Output) -> str:
    target, guess = dims(output.y) or [None], dims(output.y_pred) or [None]
    if guess[-1] == 1:
        return "binary"
    return "sparse_categorical" if len(target) < len(guess) or target[-1] == 1 else "categorical"


def _metric_weight(metric: Metric, y_pred: Tensor, weight: Any) -> Any:
    mask = mask_of(y_pred)
    if mask is not None:
        weight = masked_weight(tf.cast(mask, tf.keras.backend.floatx()), weight)
    is_counting = is_library(type(metric).__module__) and hasattr(metric, "thresholds")
    if is_counting and weight is not None and len(weight.shape) == len(y_pred.shape) - 1:
        return weight[..., None]  # Keras 3 would pair the weights with the last axis.
    return weight


class CompiledLoss:
    """The weighted sum of the outputs' losses and of given penalties. It keeps their means."""

    def __init__(
        self, losses: object, factors: object, metrics: CompiledMetrics, names: list[str] | None
    ) -> None:
        self._given, self._compiled_metrics, self._names = (losses, factors), metrics, names
        self._losses: list[Any] = []
        #: The means of the total loss and, if there are several outputs, of each one's loss.
        self._means: dict[int | None, Any] = {}
        self.built = False

    @property
    def metrics(self) -> list[Any]:
        """The means, once it has been called."""
        return list(self._means.values())

    def reset_state(self) -> None:
        """Reset the means."""
        for mean in self.metrics:
            mean.reset_state()

    def __call__(
        self,
        y_true: object,
        y_pred: object,
        sample_weight: object = None,
        regularization_losses: Any = None,
    ) -> Any:
        outputs = Outputs(y_pred, self._names)
        is_scored = self._given[0] is not None
        batch = outputs.in_batch(y_true, sample_weight) if is_scored else []
        if not self.built:
            _outside_step(lambda: self._build(outputs, batch))
        if is_scored and y_true is not None:  # A step may go on to update ``model.metrics`` itself.
            self._compiled_metrics.build(outputs, batch)
        terms, rows = [], None
        factors = outputs.each(self._given[1], "loss_weights")
        for at, (output, loss, factor) in enumerate(zip(batch, self._losses, factors)):
            if loss is not None and output.y is not None:
                value = loss(output.y, output.y_pred, output.weight)
                rows = tf.keras.ops.shape(output.y_pred)[0] if rows is None else rows
                if at in self._means:
                    self._means[at].update_state(_for_replicas("unscale", value), rows)
                terms.append(value if factor is None else value * tf.cast(factor, value.dtype))
        terms += [_for_replicas("scale", each) for each in regularization_losses or ()]
        if not terms:
            return None
        total = _total([tf.cast(each, tf.keras.backend.floatx()) for each in terms])
        self._means[None].update_state(_for_replicas("unscale", total), rows)
        return total

    def _build(self, outputs: Outputs, batch: list[Output]) -> None:
        self._losses = list(map(_loss, outputs.each(self._given[0], "loss"), batch))
        self._means[None] = tf.keras.metrics.Mean(name="loss")
        for at, loss in enumerate(self._losses if batch[1:] else ()):
            if loss is not None:
                self._means[at] = tf.keras.metrics.Mean(name=f"{outputs.names[at]}_loss")
        self.built = True


def _loss(wanted: object, output: Output) -> Any:
    if wanted is None:
        return None
    wanted = _RENAMED.get(wanted, wanted) if isinstance(wanted, str) else wanted
    utilities = importlib.import_module("keras.src.trainers.compile_utils")
    return utilities.get_loss(wanted, output.y, output.y_pred)


def _total(terms: list[Any]) -> Any:
    """Losses with a value for each row keep them: the gradient is of their sum, the log a mean."""
    if len({each.shape.rank for each in terms}) > 1:
        terms = list(map(tf.reduce_sum, terms))
    return sum(terms[1:], terms[0])


def _for_replicas(verb: str, loss: Any) -> Any:
    """Later versions divide each loss by the number of replicas, and undo that for the logs."""
    losses = importlib.import_module("keras.src.losses.loss")
    return getattr(losses, f"{verb}_loss_for_distribution", lambda same: same)(loss)


def _outside_step(make: Any) -> None:
    if replica_context.current() is not None:
        replica_context.outside_replicas(make)
    else:
        with tf.init_scope():
            make()
